import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binom, binomtest, hypergeom

from raytab.metrics.risks.rates import Counts


def test_the_risk_is_0_for_no_leak_and_1_for_a_copy_whatever_can_be_guessed_anyway():
    counts = Counts.of([90, 100, 95, 50, 100], 100, [180, 180, 180, 180, 200], 200)
    assert counts.estimate() == pytest.approx([0, 1, 0.5, 0, 0])
    assert counts.estimate(least_miss_rate=0.25) == pytest.approx([0, 0.4, 0.2, 0, 0])
    assert counts.upper_bound()[-1] == 1 and counts.upper_bound(0.25)[-1] < 0.1


def test_the_bounds_solve_their_equation():
    ours, theirs = 70 / 200, 180 / 300
    our_high, their_low = binomtest(70, 200).proportion_ci().high, binomtest(180, 300).proportion_ci().low
    most = brentq(lambda r: ours - r * theirs + np.hypot(our_high - ours, r * (theirs - their_low)), 0, 2)
    our_low, their_high = binomtest(70, 200).proportion_ci(0.96).low, binomtest(180, 300).proportion_ci(0.96).high
    least = brentq(lambda r: ours - r * theirs - np.hypot(ours - our_low, r * (their_high - theirs)), 0, 2)
    counts = Counts.of(130, 200, 120, 300)
    assert (counts.lower_bound(0.025), counts.upper_bound()) == pytest.approx((1 - most, 1 - least))
    assert counts.z_score() == pytest.approx((130 - hypergeom.mean(500, 250, 200)) / hypergeom.std(500, 250, 200))


@pytest.mark.parametrize(("members", "non_members"), [(30, 30), (200, 20), (20, 200)])
def test_the_bounds_hold_as_often_as_they_claim(members, non_members):
    hits, control_hits = np.arange(members + 1)[:, None], np.arange(non_members + 1)
    counts = Counts.of(hits, members, control_hits, non_members)
    lows = {tail: counts.lower_bound(tail) for tail in (0.025, 1e-4)}
    high = counts.upper_bound()
    for control in (0.001, 0.1, 0.5, 0.9, 0.99):
        for risk in (0, 0.1, 0.5, 0.9):
            rate = control + risk * (1 - control)
            chances = binom.pmf(hits, members, rate) * binom.pmf(control_hits, non_members, control)
            assert chances[high < risk].sum() <= 0.025
            assert all(chances[low > risk].sum() <= tail for tail, low in lows.items())
