"""Comparing the values of ID and text columns."""

import pandas as pd


def plain_text(labels: pd.Series) -> pd.Series:
    """Return labels without what a trip through a spreadsheet can change: case, spacing and leading zeros."""
    return labels.str.casefold().str.replace(r"\s+", " ", regex=True).str.replace(r"^0+(\d+)$", r"\1", regex=True)


def shapes(labels: pd.Series) -> pd.Series:
    """Return each label's shape, in which every run of digits is 9 and every run of words is a. So 05MAR61 is 9a9."""
    words = labels.str.replace(r"[^\W\d_]+(?:[ ,.'-]+[^\W\d_]+)*", "a", regex=True)
    return words.str.replace(r"\d+", "9", regex=True)


def counts_rows(labels: pd.Series) -> bool:
    """Say whether the values are a fresh count from 0 or 1, which says nothing, whatever it happens to match."""
    numbers = pd.to_numeric(labels[labels != ""].drop_duplicates(), errors="coerce")
    return bool(numbers.min() in (0, 1) and numbers.max() - numbers.min() + 1 == numbers.count() == len(numbers) > 7)
