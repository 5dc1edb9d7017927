"""A coin may reach a generator only as the presence of its own row."""

import numpy as np
import pandas as pd
import pytest

from raytab import InputError
from raytab.generators.external.frames import to_input_frame
from raytab.workflows.canaries.kinds import KINDS
from raytab.workflows.canaries.plan import canary_model
from tests.workflows.canaries.mechanisms import BITS, POPULATION, case_of

CODED = POPULATION.assign(clinic=np.arange(400) % 5)
CASE = case_of({"generator": "copy", "canaries.count": 80, "data.types": {"clinic": "category"}}, CODED)


def lines(model):
    return to_input_frame(model.sample.model.rows).to_csv(index=False).splitlines()


@pytest.mark.parametrize("kind", KINDS)
def test_one_coin_changes_one_row_and_nothing_else(kind):
    planned = CASE.canaries.models[kind][0]
    for index in range(3):
        without, within = (
            canary_model(CASE.job, kind, 0, planned.canaries, np.where(np.arange(len(coins)) == index, side, coins))
            for coins in [planned.included]
            for side in (False, True)
        )
        longer = lines(within)
        assert lines(without) in [longer[:row] + longer[row + 1 :] for row in range(len(longer))]
        assert (without.sample.size, without.sample.seed) == (within.sample.size, within.sample.seed)
        assert without.sample.model.seed == within.sample.model.seed


def test_a_schema_has_the_labels_of_included_canaries_alone_and_keeps_its_types():
    for model in CASE.canaries.models["unseen_label"]:
        training = model.sample.model.rows
        labels = {label for column in training.schema.features for label in column.labels}
        assert [label in labels for label in model.canaries.labels] == model.included.tolist()
        frame = to_input_frame(training)
        assert frame.dtypes.equals(to_input_frame(CASE.reference).dtypes)
        cells = frame[["ward", "clinic"]].astype(str).to_numpy()
        assert [np.count_nonzero(cells == label) for label in model.canaries.labels] == model.included.tolist()
        assert len(pd.merge(frame, to_input_frame(model.canaries.base))) >= len(model.canaries.base)


def test_canaries_are_what_their_kind_says():
    population = CASE.inputs["population"].values
    low, high = np.nanmin(population, axis=0), np.nanmax(population, axis=0)
    for model in CASE.canaries.models["out_of_range"]:
        values = model.canaries.rows.values
        outside = np.hstack([values < low, values > high])
        assert outside.sum(axis=1).tolist() == [1] * 8 and outside.sum(axis=0).max() == 1
    rare = np.vstack([model.canaries.rows.values for model in CASE.canaries.models["rare_combination"]])
    assert len(rare) == 80 and not ((rare < low) | (rare > high)).any()
    assert np.mean(rare[:, 3] == CASE.reference.schema.features[3].labels.index("NA")) > 0.3  # 4% of real rows


def test_coins_are_fair_and_differ_between_models_and_seeds():
    plans = [case_of({"generator": "copy", "canaries": True, "seed": seed}).canaries for seed in (0, 1)]
    coins = np.array([model.included for plan in plans for model in plan.models["unseen_label"]])
    assert abs(coins.mean() - 0.5) < 0.04 and np.abs(np.corrcoef(coins) - np.eye(8)).max() < 0.25


def test_canaries_change_no_other_model():
    plain = case_of({"generator": "copy", "data.types": {"clinic": "category"}}, CODED)
    canaries = {spec.key for sample in CASE.canaries.samples for spec in (sample, sample.model)}
    assert plain.canaries is None and len(canaries) == 2 * (4 + 6 + 4)
    assert [spec.key for spec in CASE.plan if spec.key not in canaries] == [spec.key for spec in plain.plan]


def test_kinds_that_a_table_cannot_have_are_named():
    plan = case_of({"generator": "copy", "canaries": True}, BITS).canaries
    assert list(plan.models) == ["rare_combination"] and "too few columns of labels" in plan.not_tried["unseen_label"]
    with pytest.raises(InputError, match="none with rare combinations, because the table has too few combinations"):
        case_of({"generator": "copy", "canaries": True}, BITS.iloc[:, :3])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"canaries.claimed_epsilon": -1}, "canaries.claimed_epsilon: .* greater than or equal to 0"),
        ({"canaries.claimed_epsilon": float("inf")}, "finite"),
        ({"canaries.delta": 1}, "canaries.delta: .* less than 1"),
        ({"canaries.epsilon": 1}, "Did you mean 'claimed_epsilon'"),
        ({"canaries": True, "data.metadata": "metadata.json"}, "work on a single table"),
        ({"canaries.kinds": "labels"}, "'unseen_label'"),
        ({"canaries": {"count": 8, "models": 9}}, "at most `count`"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        case_of(changes)


@pytest.mark.parametrize("kind", KINDS)
def test_canaries_are_mixed_in_among_the_real_rows(kind):
    """A generator that reads only its first rows, or only its last, must still meet some canaries."""
    places = []
    for model in CASE.canaries.models[kind]:
        real = set(to_input_frame(model.canaries.base).to_csv(index=False).splitlines())
        rows = lines(model)[1:]
        places += [place / len(rows) for place, row in enumerate(rows) if row not in real]
    assert 0.3 < np.mean(places) < 0.7
