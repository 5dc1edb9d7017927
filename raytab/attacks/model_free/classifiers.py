"""Attacks that learn to tell synthetic rows from reference rows, and ask which a candidate resembles."""

import numpy as np
import torch
from pydantic import PositiveInt
from sklearn.ensemble import RandomForestClassifier
from torch import nn

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.attacks.model_free.geometry import matched_reference
from raytab.generators.nn.layers import seeded_mlp
from raytab.support.devices import best_device, has_bfloat16
from raytab.support.seeds import derive_seed
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding

_ROWS_A_TREE = 40_000
_BATCH = 256


class Classifier(Attack):
    """A random forest (Houssiau et al., 2022)."""

    needs = ("synthetic", "reference")
    trees: PositiveInt = 100

    def score(self, evidence: Evidence) -> np.ndarray:
        synthetic = evidence.synthetic
        rows = Table.concat([synthetic, matched_reference(evidence)]).values  # trees split codes as they are
        forest = RandomForestClassifier(
            self.trees,
            max_samples=min(len(rows), _ROWS_A_TREE),
            random_state=derive_seed(evidence.seed, "forest"),
            n_jobs=torch.get_num_threads() if len(rows) > 2000 else 1,
        ).fit(rows, np.arange(len(rows)) < len(synthetic))
        # Threads would add the trees up in any order, and so break ties differently each time.
        return forest.set_params(n_jobs=1).predict_proba(evidence.candidates.values)[:, 1]


class Logan(Attack):
    """A 256-256 MLP (Hayes et al., 2019)."""

    needs = ("synthetic", "reference")
    epochs: PositiveInt = 100
    max_steps: PositiveInt = 2000

    def score(self, evidence: Evidence) -> np.ndarray:
        device, embed = best_device(), Embedding.fit(evidence.candidates)
        tables = (evidence.candidates, evidence.synthetic, matched_reference(evidence))
        candidates, *sides = (torch.from_numpy(embed(table)).to(device) for table in tables)
        network = seeded_mlp([candidates.shape[1], 256, 256, 1], nn.ReLU, derive_seed(evidence.seed, "logan"))
        optimizer = torch.optim.Adam(network.to(device).parameters(), lr=1e-3, fused=True)
        rng = torch.Generator().manual_seed(derive_seed(evidence.seed, "logan batches"))
        half = min(_BATCH // 2, max(map(len, sides)))
        labels = (torch.arange(2 * half, device=device) < half).float()
        for _ in range(min(self.epochs * max(map(len, sides)) // half, self.max_steps)):
            batch = torch.cat([side[torch.randint(len(side), (half,), generator=rng)] for side in sides])
            optimizer.zero_grad()
            with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
                logits = network(batch)[:, 0]
            nn.functional.binary_cross_entropy_with_logits(logits.float(), labels).backward()
            optimizer.step()
        with torch.no_grad():
            return network(candidates)[:, 0].cpu().numpy()
