import numpy as np
import pytest
from scipy.stats import beta, binom, norm
from sklearn.metrics import roc_auc_score, roc_curve

from raytab.metrics.leakage.permutation import permuted_worst_case
from raytab.metrics.leakage.rarity import rare_rows, unusual_people
from raytab.metrics.leakage.roc import Roc
from raytab.metrics.leakage.row_risk import row_risk
from tests.metrics.scores import worst_case
from tests.samples import patients, table_of

FPRS = [0, 0.01, 0.1, 0.5]


@pytest.mark.parametrize("seed", range(15))
def test_auc_and_tpr_match_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rng.integers(30, 400)) < 17)
    scores = (rng.normal(size=len(labels)) + labels).round(seed % 3)
    roc, (fpr, tpr, _) = Roc.of(scores, labels), roc_curve(labels, scores, drop_intermediate=False)
    assert roc.auc == pytest.approx(roc_auc_score(labels, scores))
    assert [roc.tpr(level) for level in FPRS] == [tpr[fpr <= level].max() for level in FPRS]


def test_a_constant_score_finds_nobody():
    roc = Roc.of(np.zeros(100), np.arange(100) < 50)
    assert (roc.auc, roc.tpr(0.1), roc.epsilon_low(0.1, 0.05)) == (0.5, 0, 0)


@pytest.mark.parametrize(("members", "non_members"), [(16, 16), (30, 300), (300, 30)])
@pytest.mark.parametrize(("exposed", "shift"), [(0, 0), (1, 1), (1, 3), (0.3, 50)])
def test_bounds_cover_the_truth(members, non_members, exposed, shift):
    rng, misses = np.random.default_rng(0), np.zeros(4)
    auc = (1 - exposed) / 2 + exposed * norm.cdf(shift / 2**0.5)
    tpr = (1 - exposed) * 0.1 + exposed * norm.sf(norm.isf(0.1) - shift)
    for _ in range(150):
        inside = rng.normal(size=members) + shift * (rng.random(members) < exposed)
        roc = Roc(np.sort(inside), np.sort(rng.normal(size=non_members)))
        (low, high), (tpr_low, tpr_high) = roc.auc_interval(0.025), roc.tpr_interval(0.1, 0.025)
        misses += [low > auc, high < auc, tpr_low > tpr, tpr_high < tpr]
    assert misses.max() <= 9  # the 99.5th percentile of a binomial at 2.5%


def test_bounds_are_tight_enough_to_decide():
    roc = Roc(*np.sort(np.random.default_rng(0).normal(size=(2, 5000))))
    assert np.ptp(roc.auc_interval(0.025)) == pytest.approx(2 * 1.96 / (6 * 5000) ** 0.5, rel=0.02)
    assert np.ptp(roc.tpr_interval(0.1, 0.025)) < 0.045


def test_epsilon_stays_below_that_of_a_private_mechanism():
    rng = np.random.default_rng(0)
    roc = Roc(np.sort(rng.laplace(1, size=20_000)), np.sort(rng.laplace(0, size=20_000)))
    assert 0.85 < roc.epsilon_low(0.1, 0.05) <= 1


def test_permutations_match_a_plain_loop():
    rng = np.random.default_rng(0)
    labels = np.arange(240) < 90
    scores = np.stack([rng.normal(size=240), rng.integers(0, 30, 240), np.zeros(240)])
    null = permuted_worst_case(scores, labels, FPRS, np.random.default_rng(1))
    shuffles = np.random.default_rng(1).permuted(np.tile(labels, (999, 1)), axis=1)
    for index in range(0, 999, 20):
        rocs = [Roc.of(attack, shuffles[index]) for attack in scores]
        assert null.auc[index] == pytest.approx(max(roc.auc for roc in rocs))
        assert [null.tpr[fpr][index] for fpr in FPRS] == [max(roc.tpr(fpr) for roc in rocs) for fpr in FPRS]


def test_the_chance_level_counts_distinct_attacks_only():
    noise = np.random.default_rng(0).normal(size=(10, 64))
    independent, alike = worst_case(noise), worst_case(noise[[0] * 10])
    assert independent.chance_auc == pytest.approx(0.5 + 1.539 * (65 / 12 / 32**2) ** 0.5, abs=0.005)
    assert alike.chance_auc == pytest.approx(0.5, abs=0.007)
    assert independent.unresolved_fprs == ("0", "0.001", "0.01")


def test_risk_is_uniform_without_a_leak_and_singles_out_leaked_rows():
    rng, labels = np.random.default_rng(0), np.arange(4000) < 2000
    scores = {str(i): rng.normal(size=4000) for i in range(12)}
    scores["0"][:5] += 10
    risk = row_risk(scores.values(), labels)
    assert risk[:5].min() > 0.98
    assert np.mean(risk[5:2000] > 0.9) == pytest.approx(0.1, abs=0.03)
    scores["0"][:600] += 10
    assert np.mean(row_risk(scores.values(), labels)[:600] > 0.99) > 0.99


def test_rare_rows_have_a_rare_label_or_bin():
    frame = patients(400)[["ward"]].assign(size=[1.5] * 399 + [90.0])
    assert np.array_equal(rare_rows(table_of(frame)), (frame["ward"] == "NA") | (frame["size"] == 90))
    unusual = unusual_people(table_of(frame), np.arange(400))
    assert unusual.sum() == 20 and unusual[rare_rows(table_of(frame))].all()


def known_scores():
    """Return 1,000 non-members who score 0 to 999, and 500 members who score 600.5 to 1099.5."""
    return Roc.of(np.r_[np.arange(500) + 600.5, np.arange(1000.0)], np.arange(1500) < 500)


def test_tpr_bounds_give_half_of_their_tail_to_the_threshold_and_half_to_the_rate():
    fewest = max(k for k in range(100) if binom.cdf(k, 1000, 0.05) <= 0.01)
    most = min(k for k in range(100) if binom.sf(k, 1000, 0.05) <= 0.01)
    low, high = 101 + fewest, 101 + most  # the members above the non-member who would be one alarm too many
    expected = beta.ppf(0.01, low, 501 - low), beta.isf(0.01, high + 1, 500 - high)
    assert known_scores().tpr_interval(0.05, 0.02) == pytest.approx(expected)


def test_epsilon_is_the_log_ratio_of_exact_bounds():
    expected = np.log(beta.ppf(0.01, 111, 390) / beta.isf(0.01, 11, 990))
    assert known_scores().epsilon_low(0.01, 0.02) == pytest.approx(expected)


def test_the_curve_gives_the_tpr_at_each_fpr():
    fpr, tpr = known_scores().curve(4)
    assert (fpr.tolist(), tpr.tolist()) == ([0, 0.001, 0.01, 0.1, 1], [0.202, 0.204, 0.222, 0.402, 1])


def test_auc_bounds_are_delongs_when_a_half_of_the_members_is_exposed():
    members, others = np.r_[np.full(100, -1), np.full(100, 999)], np.arange(200)
    wins = members[:, None] > others
    margin = norm.isf(0.025) * np.sqrt((wins.mean(axis=1).var(ddof=1) + wins.mean(axis=0).var(ddof=1)) / 200)
    roc = Roc.of(np.r_[members, others], np.arange(400) < 200)
    assert roc.auc_interval(0.025) == pytest.approx((0.5 - margin, 0.5 + margin))


def test_a_perfect_auc_gets_newcombes_lower_bound():
    low, high = Roc.of(-np.arange(40.0), np.arange(40) < 20).auc_interval(0.025)
    variance = low * (1 - low) * (1 + 19 * (1 - low) / (2 - low) + 19 * low / (1 + low)) / 400
    assert (1 - low, high) == pytest.approx((norm.isf(0.025) * np.sqrt(variance), 1))


@pytest.mark.parametrize(("tied_members", "hits"), [(100, 10 + 6), (114, 10 + 7), (180, 10 + 180)])
def test_tied_members_count_in_proportion_unless_they_crowd_into_the_tie(tied_members, hits):
    members = np.repeat([2, 1, 0], [10, tied_members, 990 - tied_members])
    roc = Roc.of(np.r_[members, np.repeat([2, 1, 0], [5, 99, 896])], np.arange(2000) < 1000)
    assert roc.hits_with_ties(10) == hits
