"""Attacks that learn to tell synthetic rows from reference rows, and ask which a candidate resembles."""

import numpy as np
import torch
from pydantic import PositiveInt
from sklearn.ensemble import RandomForestClassifier
from torch import nn

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.attacks.model_free.geometry import matched_reference
from raytab.generators.nn.adam import Adam
from raytab.generators.nn.layers import seeded_mlp
from raytab.support.devices import best_device, has_bfloat16
from raytab.support.seeds import derive_seed
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding

_ROWS_PER_TREE = 40_000
_BATCH_ROWS = 256


class Classifier(Attack):
    """A member looks synthetic to a random forest (Houssiau et al., 2022).

    The forest learns to tell synthetic from reference rows. The score is its probability that a candidate is synthetic.
    """

    needs = ("synthetic", "reference")
    trees: PositiveInt = 100

    def score(self, evidence: Evidence) -> np.ndarray:
        synthetic = evidence.synthetic
        rows = _forest_input(Table.concat([synthetic, matched_reference(evidence)]))
        is_synthetic = np.arange(len(rows)) < len(synthetic)
        forest = RandomForestClassifier(
            self.trees,
            max_samples=min(len(rows), _ROWS_PER_TREE),
            random_state=derive_seed(evidence.seed, "forest"),
            n_jobs=torch.get_num_threads() if len(rows) > 2000 else 1,
        ).fit(rows, is_synthetic)
        # Threads would add the trees up in any order, and so break ties differently each time.
        return forest.set_params(n_jobs=1).predict_proba(_forest_input(evidence.candidates))[:, 1]


def _forest_input(table: Table) -> np.ndarray:
    """Return the values, within the range of the float32 that a forest works in. Trees split codes as they are."""
    largest = float(np.finfo(np.float32).max)
    return table.values.clip(-largest, largest)


class Logan(Attack):
    """LOGAN (Hayes et al., 2019): a member looks synthetic to a neural network.

    The network has two layers of 256 units, and learns to tell synthetic from reference rows. The score is its logit.
    """

    needs = ("synthetic", "reference")
    epochs: PositiveInt = 100
    max_steps: PositiveInt = 2000

    def score(self, evidence: Evidence) -> np.ndarray:
        device = best_device()
        embed = Embedding.fit(evidence.candidates)
        tables = (evidence.candidates, evidence.synthetic, matched_reference(evidence))
        candidates, synthetic, reference = (torch.from_numpy(embed(table)).to(device) for table in tables)
        network = seeded_mlp([candidates.shape[1], 256, 256, 1], nn.ReLU, derive_seed(evidence.seed, "logan"))
        optimizer = Adam(network.to(device).parameters(), learning_rate=1e-3)
        rng = torch.Generator().manual_seed(derive_seed(evidence.seed, "logan batches"))

        # The first half of each batch is synthetic, and the second half is reference.
        longest = max(len(synthetic), len(reference))
        half = min(_BATCH_ROWS // 2, longest)
        labels = (torch.arange(2 * half, device=device) < half).float()
        steps = min(self.epochs * longest // half, self.max_steps)
        for _ in range(steps):
            halves = [rows[torch.randint(len(rows), (half,), generator=rng)] for rows in (synthetic, reference)]
            batch = torch.cat(halves)
            with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
                logits = network(batch)[:, 0]
            optimizer.descend(nn.functional.binary_cross_entropy_with_logits(logits.float(), labels))
        with torch.no_grad():
            return network(candidates)[:, 0].cpu().numpy()
