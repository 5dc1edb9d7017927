"""TabPFN v2 (Hollmann et al., 2025) as a generator.

TabPFN is pretrained, and predicts a column from example rows (its context) without further training. New rows are
built from left to right: each column is drawn from TabPFN's prediction, given the columns before it.
"""

import math
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import softmax

from raytab.generators.base import NO_JOURNAL, Journal
from raytab.generators.external.fingerprints import FingerprintedRecipe
from raytab.generators.extras import require_extra
from raytab.generators.rows import KeepsRows
from raytab.support.devices import best_device
from raytab.support.errors import InputError, RunError
from raytab.tables import Column, Schema, Table
from raytab.tables.geometry.ranges import column_ranges

Task = Literal["classifier", "regressor"]
_TASKS: tuple[Task, ...] = ("classifier", "regressor")
_MAX_CLASSES = 10  # the width of the classifier's output
_MAX_COLUMNS = 500


class TabPFNRecipe(FingerprintedRecipe):
    """TabPFN's settings, and where its weights come from."""

    name: str = "tabpfn"
    batch_size: int = Field(200, ge=2, le=10_000)  # training rows in one context
    permutations: PositiveInt = 3  # orders of the given columns, over which a prediction is averaged
    temperature: PositiveFloat = 1.0
    download: bool = False  # whether the tabpfn package may fetch the v2 weights if its cache lacks them
    # The user's own weights. They must be safetensors, because the other format that tabpfn reads is a pickle.
    classifier: str | None = Field(None, pattern=r"\.safetensors$")
    regressor: str | None = Field(None, pattern=r"\.safetensors$")

    def files(self) -> list[Path]:
        """Return the user's own weight files, if there are any."""
        return [Path(path) for path in (self.classifier, self.regressor) if path]

    def check(self, schema: Schema) -> None:
        """Raise `InputError` if the package or its weights are missing, or the table is too wide."""
        require_extra("tabpfn", "tabpfn")
        if len(schema.features) > _MAX_COLUMNS:
            raise InputError(f"TabPFN v2 takes at most {_MAX_COLUMNS} columns. Leave some out with --ignore.")
        for task in _TASKS:
            self.estimator(task, seed=0)

    def estimator(self, task: Task, seed: int) -> Any:
        """Return an unfitted classifier or regressor. Raise `InputError` if its weights are needed but absent."""
        from tabpfn import TabPFNClassifier, TabPFNRegressor
        from tabpfn.constants import ModelVersion

        path = getattr(self, task)
        own_weights = {"model_path": Path(path).resolve()} if path else {}
        estimator_class = TabPFNClassifier if task == "classifier" else TabPFNRegressor
        estimator = estimator_class.create_default_for_version(
            ModelVersion.V2,  # later versions open a login page
            n_estimators=self.permutations,
            softmax_temperature=self.temperature,
            random_state=seed,
            device=best_device(),
            ignore_pretraining_limits=True,  # the real limits are checked above; this lifts one on CPU time
            **own_weights,
        )
        if not self.download and not Path(estimator.model_path).is_file():
            raise InputError(
                f"TabPFN's v2 weights are not at {estimator.model_path}. Put them there, or set "
                "generator.download to true to let the tabpfn package fetch them from Prior Labs."
            )
        return estimator


class TabPFN(KeepsRows):
    """Splits the training rows into contexts of at most `batch_size`, and draws an equal share of rows from each."""

    recipe_class = TabPFNRecipe
    gpu_use = "torch"
    recipe: TabPFNRecipe

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        self.recipe.check(self.schema)
        rng = np.random.default_rng(seed)
        count = math.ceil(len(self.table) / self.recipe.batch_size)
        shuffled = self.table.values[rng.permutation(len(self.table))]
        contexts = np.array_split(shuffled, count)[:rows]
        values = np.empty((rows, len(self.schema.features)))
        for number, part in enumerate(np.array_split(values, len(contexts))):
            self._fill(part, contexts[number], rng)
            journal.report((number + 1) / len(contexts))
        return Table(self.schema, values)

    def _fill(self, new: np.ndarray, context: np.ndarray, rng: np.random.Generator) -> None:
        """Fill `new` in place, column by column.

        Here and below, `known` is the context's earlier columns, and `given` is the same columns of the new rows.
        """
        for j, column in enumerate(self.schema.features):
            known = context[:, :j]
            given = new[:, :j]
            cells = context[:, j]
            missing = np.isnan(cells)
            if missing.all():
                new[:, j] = np.nan
                continue
            new[:, j] = self._draw(column, known[~missing], cells[~missing], given, rng)
            if missing.any():
                drawn_missing = self._classify(known, missing.astype(int), given, rng) == 1
                new[drawn_missing, j] = np.nan

    def _draw(
        self, column: Column, known: np.ndarray, cells: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw one column for the new rows: by classification if it has few whole values, or else by regression."""
        distinct, ranks = np.unique(cells, return_inverse=True)
        if len(distinct) == 1:
            return distinct.repeat(len(given))
        if column.whole and len(distinct) <= _MAX_CLASSES:
            return distinct[self._classify(known, ranks, given, rng)]
        if column.categorical:
            return distinct[self._regress(known, ranks, given, rng).round().astype(int)]
        numbers = self._regress(known, cells, given, rng)
        return numbers.round() if column.whole else numbers

    def _classify(
        self, known: np.ndarray, classes: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        estimator, features = self._fitted("classifier", known, classes, given, rng)
        return _choose(estimator.predict_proba(features), rng)

    def _regress(
        self, known: np.ndarray, numbers: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw a bar of each predicted histogram, then a point in it. TabPFN's own sampler cannot be seeded."""
        low, span = numbers.min(), np.ptp(numbers)  # TabPFN's float32 cannot resolve seconds since 1970
        estimator, features = self._fitted("regressor", known, (numbers - low) / span, given, rng)
        prediction = estimator.predict(features, output_type="full")
        borders = prediction["criterion"].borders.double().cpu().numpy()
        bars = _choose(softmax(prediction["logits"].double().cpu().numpy(), axis=1), rng)
        points = borders[bars] + np.diff(borders)[bars] * rng.random(len(bars))
        return low + span * points.clip(0, 1)

    def _fitted(
        self, task: Task, known: np.ndarray, answers: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> tuple[Any, np.ndarray]:
        """Return an estimator that predicts `answers` from `known`, and `given` cut to the columns that it uses."""
        low, high = column_ranges(known)
        varies = high > low
        labelled = np.flatnonzero(self.schema.categorical[: len(varies)][varies]).tolist()
        known, given = known[:, varies], given[:, varies]
        if not varies.any():  # TabPFN needs a feature, and from noise it predicts the column's own shape
            known = rng.normal(size=(len(known), 1))
            given = rng.normal(size=(len(given), 1))
        estimator = self.recipe.estimator(task, int(rng.integers(2**31)))
        try:
            return estimator.set_params(categorical_features_indices=labelled).fit(known, answers), given
        except (OSError, RuntimeError, ValueError, KeyError) as error:  # the message may quote cells
            raise RunError(
                f"TabPFN raised {type(error).__name__}. Check that {estimator.model_path} holds a v2 {task}."
            ) from None


def _choose(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw one position from each row of probabilities."""
    cumulative = chances.cumsum(axis=1)
    thresholds = rng.random((len(cumulative), 1)) * cumulative[:, -1:]
    return (cumulative > thresholds).argmax(axis=1)
