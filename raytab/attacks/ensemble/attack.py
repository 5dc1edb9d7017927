"""The Ensemble attack (Shafieinejad et al., 2026, Appendix C).

Several weak signs of membership can add up to a stronger one. The attack gives XGBoost a row's numeric values, its
Gower distances to the synthetic rows, its DOMIAS density ratio, and RMIA features. The last compare its distances in
this release with those in releases that did, and did not, train on it.

It has two kinds of shadow. The *primary* shadows are the job's own, and supply labelled rows. The *RMIA* shadows are
further models, which it trains on the candidates themselves.
"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt
from sklearn.model_selection import StratifiedKFold

from raytab.attacks.base import Attack
from raytab.attacks.ensemble.gower import gower_features
from raytab.attacks.ensemble.rmia import RmiaShadow, rmia_features, rmia_shadows
from raytab.attacks.evidence import Evidence, Release, Shadow
from raytab.attacks.learning import calibration_shadows
from raytab.attacks.model_free.geometry import MAX_REFERENCE_ROWS, Kde
from raytab.generators.specs import SampleSpec, Spec
from raytab.metrics.leakage.roc import Roc
from raytab.support.boosting import xgboost
from raytab.support.seeds import derive_seed
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding

FeatureGroup = Literal["columns", "gower", "domias", "rmia"]
_TREES = 100
_FOLDS = 5


class Ensemble(Attack):
    """XGBoost on the chosen groups of features, tuned and fitted on the primary shadows."""

    needs = ("synthetic", "reference", "shadows")
    features: tuple[FeatureGroup, ...] = Field(("columns", "gower", "domias", "rmia"), min_length=1)
    primary_shadows: PositiveInt = 1  # these supply the labels
    # How many RMIA shadows are trained from scratch, then how many are fine-tuned from each pre-trained base.
    mix: tuple[Annotated[int, Field(ge=0, multiple_of=2)], ...] = Field((8, 4, 4), min_length=1)
    pretraining_rows: PositiveInt | None = None  # None: three times a shadow's
    trials: PositiveInt = 100  # of the search for the trees' settings

    def plan(self, evidence: Evidence) -> list[Spec]:
        releases: list[Release | RmiaShadow] = [evidence.target, *self._primary(evidence)]
        releases += self._rmia_shadows(evidence, evidence.target)
        return [release.synthetic for release in releases if isinstance(release.synthetic, SampleSpec)]

    def score(self, evidence: Evidence) -> np.ndarray:
        trees = evidence.once(("ensemble", repr(self)), lambda: self._fit(evidence))
        return trees.inplace_predict(self._features(evidence, [evidence.target]), predict_type="margin")

    def _primary(self, evidence: Evidence) -> list[Shadow]:
        return evidence.shadows[: self.primary_shadows]

    def _fit(self, evidence: Evidence) -> xgboost.Booster:
        primary = self._primary(evidence)
        features = self._features(evidence, primary)
        labels = np.concatenate([shadow.is_member for shadow in primary])
        seed = derive_seed(evidence.seed, "ensemble")
        return evidence.lab.gather([partial(tune_trees, features, labels, self.trials, seed)])[0]

    def _unused_reference(self, evidence: Evidence) -> Table:
        """Return the reference rows that no primary shadow has trained on or will be asked about."""
        primary = self._primary(evidence)
        used = np.concatenate([rows.row_keys for shadow in primary for rows in (shadow.training, shadow.candidates)])
        return evidence.reference.take(~np.isin(evidence.reference.row_keys, used))

    def _rmia_shadows(self, evidence: Evidence, release: Release) -> list[RmiaShadow]:
        """Return the shadows with which the RMIA features compare `release`."""
        recipe = evidence.recipe
        primary = self._primary(evidence)
        if "rmia" not in self.features:
            return []
        if recipe is None:
            # Shadows trained elsewhere serve as they are, less the previous one, which may have lent non-members.
            shadows = calibration_shadows(evidence, release, len(evidence.shadows) - 2)
            return [RmiaShadow(shadow.synthetic, shadow.training) for shadow in shadows]

        def design() -> list[RmiaShadow]:
            candidates = Table.concat([*evidence.all_candidates, *(shadow.candidates for shadow in primary)])
            base_rows = self.pretraining_rows or 3 * len(primary[0].training)
            sample_rows = len(primary[0].synthetic)
            others = self._unused_reference(evidence)
            return rmia_shadows(recipe, candidates, others, self.mix, base_rows, sample_rows, evidence.seed)

        return evidence.once(("rmia", repr(self)), design)

    def _features(self, evidence: Evidence, releases: Sequence[Release]) -> np.ndarray:
        """Return the features of all the releases' candidates, one release after another."""
        others = evidence.once(("other rows", repr(self)), lambda: self._unused_reference(evidence))
        # With many duplicates there may be no other rows; the reference as it stands is then as good.
        reference = (others if len(others) > 1 else evidence.reference).take(slice(MAX_REFERENCE_ROWS))
        calls = []
        for release in releases:
            shadows = [
                (evidence.lab.rows(shadow.synthetic), np.isin(release.candidates.row_keys, shadow.training.row_keys))
                for shadow in self._rmia_shadows(evidence, release)
            ]
            synthetic = evidence.rows_of(release)
            calls.append(partial(_release_features, self.features, release.candidates, synthetic, reference, shadows))
        return np.concatenate(evidence.lab.gather(calls))


def _release_features(
    groups: Sequence[FeatureGroup],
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
        points = embed(candidates)
        parts.append(Kde(embed(synthetic)).log_density(points) - Kde(embed(reference)).log_density(points))
    if shadows:
        parts.append(rmia_features(candidates, synthetic, shadows))
    return np.column_stack(parts).astype(np.float32)


def tune_trees(features: np.ndarray, is_member: np.ndarray, trials: int, seed: int) -> xgboost.Booster:
    """Search for the settings with the best cross-validated TPR at 10% FPR, and fit trees with them to every row."""
    import optuna  # slow to import, and most jobs have no use for it

    fixed = {"objective": "binary:logistic", "seed": seed, "nthread": torch.get_num_threads()}
    splits = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed).split(features, is_member)
    folds = [(xgboost.QuantileDMatrix(features[fit], is_member[fit]), held_out) for fit, held_out in splits]

    def objective(trial: optuna.Trial) -> float:
        settings: dict[str, Any] = {
            "eta": trial.suggest_float("eta", 1e-4, 0.1, log=True),
            "max_depth": trial.suggest_int("max_depth", 3, 10),
            "subsample": trial.suggest_float("subsample", 0.1, 1),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.5, 1),
            "reg_alpha": trial.suggest_categorical("reg_alpha", [0, 0.1, 0.5, 1, 5, 10]),
            "reg_lambda": trial.suggest_categorical("reg_lambda", [0, 0.1, 0.5, 1, 5, 10, 100]),
        }
        tprs = []
        for data, held_out in folds:
            trees = xgboost.train(fixed | settings, data, _TREES)
            tprs.append(Roc.of(trees.inplace_predict(features[held_out]), is_member[held_out]).tpr(0.1))
        return float(np.mean(tprs))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=trials)
    return xgboost.train(fixed | study.best_params, xgboost.QuantileDMatrix(features, is_member), _TREES)
