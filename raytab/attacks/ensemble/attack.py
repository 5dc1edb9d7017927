"""The Ensemble attack (Shafieinejad et al., 2026, Appendix C): XGBoost on Gower, DOMIAS and RMIA features."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import optuna
import torch
import xgboost
from pydantic import Field, PositiveInt
from sklearn.model_selection import StratifiedKFold

from raytab.attacks.base import Attack
from raytab.attacks.ensemble.gower import gower_features
from raytab.attacks.ensemble.rmia import RmiaShadow, rmia_features, rmia_shadows
from raytab.attacks.evidence import Evidence, Release
from raytab.attacks.learning import other_shadows
from raytab.attacks.model_free.geometry import MAX_REFERENCE_ROWS, Kde
from raytab.generators.specs import SampleSpec, Spec
from raytab.metrics.leakage.roc import Roc
from raytab.support.seeds import derive_seed
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding

Group = Literal["columns", "gower", "domias", "rmia"]
_TREES = 100
_FOLDS = 5


class Ensemble(Attack):
    needs = ("synthetic", "reference", "shadows")
    features: tuple[Group, ...] = Field(("columns", "gower", "domias", "rmia"), min_length=1)
    primary_shadows: PositiveInt = 1  # these supply the labels
    mix: tuple[Annotated[int, Field(ge=0, multiple_of=2)], ...] = Field((8, 4, 4), min_length=1)
    pretraining_rows: PositiveInt | None = None  # None: three times a shadow's
    trials: PositiveInt = 100

    def plan(self, evidence: Evidence) -> list[Spec]:
        releases: list[Release | RmiaShadow] = [evidence.target, *evidence.shadows[: self.primary_shadows]]
        releases += self._rmia_shadows(evidence, evidence.target)
        return [release.synthetic for release in releases if isinstance(release.synthetic, SampleSpec)]

    def score(self, evidence: Evidence) -> np.ndarray:
        trees = evidence.once(("ensemble", repr(self)), lambda: self._fit(evidence))
        return trees.inplace_predict(self._features(evidence, [evidence.target]), predict_type="margin")

    def _fit(self, evidence: Evidence) -> xgboost.Booster:
        primary = evidence.shadows[: self.primary_shadows]
        labels, seed = np.concatenate([shadow.is_member for shadow in primary]), derive_seed(evidence.seed, "ensemble")
        return evidence.lab.gather([partial(tune_trees, self._features(evidence, primary), labels, self.trials, seed)])[
            0
        ]

    def _other_rows(self, evidence: Evidence) -> Table:
        """Reference rows that no primary shadow has trained on or will be asked about."""
        primary = evidence.shadows[: self.primary_shadows]
        used = np.concatenate([rows.row_keys for shadow in primary for rows in (shadow.training, shadow.candidates)])
        return evidence.reference.take(~np.isin(evidence.reference.row_keys, used))

    def _rmia_shadows(self, evidence: Evidence, release: Release) -> list[RmiaShadow]:
        recipe, primary = evidence.recipe, evidence.shadows[: self.primary_shadows]
        if "rmia" not in self.features:
            return []
        if recipe is None:
            # Shadows trained elsewhere serve as they are, less the previous one, which may have lent non-members.
            panel = other_shadows(evidence, release, len(evidence.shadows) - 2)
            return [RmiaShadow(shadow.synthetic, shadow.training) for shadow in panel]

        def design() -> list[RmiaShadow]:
            candidates = Table.concat([*evidence.all_candidates, *(shadow.candidates for shadow in primary)])
            base_rows = self.pretraining_rows or 3 * len(primary[0].training)
            others, sample_rows = self._other_rows(evidence), len(primary[0].synthetic)
            return rmia_shadows(recipe, candidates, others, self.mix, base_rows, sample_rows, evidence.seed)

        return evidence.once(("rmia", repr(self)), design)

    def _features(self, evidence: Evidence, releases: Sequence[Release]) -> np.ndarray:
        others = evidence.once(("other rows", repr(self)), lambda: self._other_rows(evidence))
        # With many duplicates there may be no other rows; the reference as it stands is then as good.
        reference = (others if len(others) > 1 else evidence.reference).take(slice(MAX_REFERENCE_ROWS))
        calls = []
        for release in releases:
            shadows = [
                (evidence.lab.rows(shadow.synthetic), np.isin(release.candidates.row_keys, shadow.training.row_keys))
                for shadow in self._rmia_shadows(evidence, release)
            ]
            calls.append(
                partial(_features, self.features, release.candidates, evidence.rows_of(release), reference, shadows)
            )
        return np.concatenate(evidence.lab.gather(calls))


def _features(
    groups: Sequence[Group],
    candidates: Table,
    synthetic: Table,
    reference: Table,
    shadows: list[tuple[Table, np.ndarray]],
) -> np.ndarray:
    parts = []
    if "columns" in groups:
        parts.append(candidates.values[:, ~candidates.schema.categorical])
    if "gower" in groups:
        parts.append(gower_features(candidates, synthetic))
    if "domias" in groups:
        embed = Embedding.fit(reference)
        released, real = (Kde(embed(table)).log_density(embed(candidates)) for table in (synthetic, reference))
        parts.append(released - real)
    if shadows:
        parts.append(rmia_features(candidates, synthetic, shadows))
    return np.column_stack(parts).astype(np.float32)


def tune_trees(features: np.ndarray, is_member: np.ndarray, trials: int, seed: int) -> xgboost.Booster:
    """The setting with the best cross-validated TPR at 10% FPR, refitted on every row."""
    fixed = {"objective": "binary:logistic", "seed": seed, "nthread": torch.get_num_threads()}
    splits = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed).split(features, is_member)
    folds = [(xgboost.QuantileDMatrix(features[fit], is_member[fit]), held) for fit, held in splits]

    def objective(trial: optuna.Trial) -> float:
        settings: dict[str, Any] = {
            "eta": trial.suggest_float("eta", 1e-4, 0.1, log=True),
            "max_depth": trial.suggest_int("max_depth", 3, 10),
            "subsample": trial.suggest_float("subsample", 0.1, 1),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.5, 1),
            "reg_alpha": trial.suggest_categorical("reg_alpha", [0, 0.1, 0.5, 1, 5, 10]),
            "reg_lambda": trial.suggest_categorical("reg_lambda", [0, 0.1, 0.5, 1, 5, 10, 100]),
        }
        fits = ((xgboost.train(fixed | settings, data, _TREES), held) for data, held in folds)
        return float(
            np.mean([Roc.of(fit.inplace_predict(features[held]), is_member[held]).tpr(0.1) for fit, held in fits])
        )

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=trials)
    return xgboost.train(fixed | study.best_params, xgboost.QuantileDMatrix(features, is_member), _TREES)
