"""Recognising common disguises of a real column: rounding, and one offset or one factor for every value."""

import numpy as np
import pandas as pd

_MODULUS = 2**14
_SAMPLE = 2000
_FINEST_LOG_STEP = 1e-5


def resolution(values: np.ndarray) -> float:
    """Return the largest step, of 1 or 5 times a power of ten, of which nearly all values are multiples.

    It is never below a millionth of their spread. `values` must vary, and have no NaN.
    """
    power = 10 ** np.floor(np.log10(values.std()))
    for step in np.outer(power / 10.0 ** np.arange(7), [5, 1]).ravel():
        multiples = values[:_SAMPLE] / step
        if np.mean(np.abs(multiples - multiples.round()) < 1e-4) > 0.99:
            break
    return float(step)


def likeliest_offset(candidates: np.ndarray, reference: np.ndarray, synthetic: np.ndarray) -> float:
    """Return the amount by which the synthetic values most look like moved candidates. All are whole numbers.

    Trying every amount would be slow. One circular cross-correlation of the remainders finds the amount's remainder,
    and the pairs of values that agree with it then vote for the amount itself.
    """
    remainders = [(values % _MODULUS).astype(int) for values in (candidates, reference, synthetic)]
    ours, usual, theirs = (np.bincount(part, minlength=_MODULUS) / len(part) for part in remainders)
    correlation = np.fft.irfft(np.fft.rfft(theirs) * np.fft.rfft(ours - usual).conj())
    with_remainder = np.full(_MODULUS, np.nan)
    with_remainder[remainders[2]] = synthetic
    votes = with_remainder[(remainders[0] + correlation.argmax()) % _MODULUS] - candidates
    offsets, counts = np.unique(votes[~np.isnan(votes)], return_counts=True)
    return float(offsets[counts.argmax()]) if len(offsets) else 0.0


def likeliest_factor(candidates: np.ndarray, reference: np.ndarray, synthetic: np.ndarray) -> float:
    """Return the factor by which the synthetic values most look like scaled candidates, or 1 if there is none.

    A factor is an offset of the logarithms, which are compared about as finely as the release is rounded. Of the
    factors near that offset, the one that matches most candidates is then taken.
    """
    step = resolution(synthetic)
    sizes = [np.abs(values[values != 0]) for values in (candidates, reference, synthetic)]
    log_step = max(_FINEST_LOG_STEP, step / np.median(sizes[2]))
    logs = [np.log(values) / log_step for values in sizes]
    offset = likeliest_offset(*(values.round() for values in logs))
    if not offset:
        return 1.0
    ours, theirs = logs[0] + offset, np.sort(logs[2])
    gaps = theirs[np.searchsorted(theirs, ours - 1).clip(max=len(theirs) - 1)] - ours
    close = gaps[np.abs(gaps) <= 1]
    corrections = np.r_[np.median(close) if len(close) else 0, np.linspace(-1, 1, 21)]
    released = pd.Series((synthetic / step).round()).value_counts()

    def excess(factor: float) -> float:
        own, usual = (
            released.reindex((values[:_SAMPLE] * factor / step).round(), fill_value=0).mean()
            for values in (candidates, reference)
        )
        return own - usual

    return float(max(np.exp((offset + corrections) * log_step), key=excess))
