"""Numbers that a release gives as bands, such as 60-69, or with only the extremes banded, such as 90+."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raytab.tables.forms.base import POOLED_LABEL, Form, misfit
from raytab.tables.io.cells import Cells
from raytab.tables.io.kinds import FEW_VALUES
from raytab.tables.io.numbers import DASHES
from raytab.tables.table import Kind

_NUMBER = r"-?(?:\d+(?:\.\d+)?(?:e[-+]\d+)?|inf)"
_LOW, _HIGH = f"(?P<low>{_NUMBER})", f"(?P<high>{_NUMBER})"
# Each spelling, with whether it includes its lower and its upper end. None leaves that to brackets or neighbours.
_SPELLINGS = [
    (rf"(?P<open>[\[(\]])? *{_LOW} ?(?:-|to|,|;|\.\.|_) *(?P<under><)? ?{_HIGH} ?(?P<close>[\])\[])?", None, None),
    (rf"{_LOW} ?(?:<=|≤) ?[a-z_]+ ?< ?{_HIGH}", True, False),
    (rf"{_LOW} ?< ?[a-z_]+ ?(?:<=|≤) ?{_HIGH}", False, True),
    (rf"(?:>=|≥) ?{_LOW}", True, False),
    (rf"{_LOW} ?(?:\+|(?:and|or) (?:over|above|more|older|up))", True, False),
    (rf"(?:>|over|above|more than) ?{_LOW}", False, False),
    (rf"(?:<=|≤|up to) ?{_HIGH}", False, True),
    (rf"{_HIGH} (?:and|or) (?:under|below|less|younger)", False, True),
    (rf"(?:<|under|below|less than) ?{_HIGH}", False, False),
]
# What may surround a band: its place in the order ("3: 60-69"), Eurostat's Y, a currency or a unit.
_TRIMMINGS = r"^\w{1,2}[:.)] (?=\S*\d)|^aged? |^y(?=\d)|[$€£¥] ?| ?(?:(?:years?|yrs?|y|days?|kg|cm)\b(?: old)?|%)"
_NO_BAND = r"-?[\d.,]+"  # 1,5 has a decimal comma
_MOST_BANDS = 1000


@dataclass(frozen=True)
class Band:
    """A range of numbers. None for an end means that its spelling does not say whether the end is included."""

    low: float
    high: float
    includes_low: bool | None
    includes_high: bool | None

    @classmethod
    def parse(cls, label: str) -> "Band | None":
        """Return the band that a label spells, or None."""
        text = re.sub(_TRIMMINGS, "", re.sub(DASHES, "-", label.lower()))
        text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text) if text[:1] not in "[(]" else text
        text = re.sub(r"(\d+(?:\.\d+)?)k\b", r"\1e+3", text)
        if text != label and re.fullmatch(_NUMBER, text):  # "1 day" beside "2-3 days"
            return cls(float(text), float(text), True, True)
        text = re.sub(r"^(\d*0)'?s$", lambda decade: f"{decade[1]}-{int(decade[1]) + 9}", text)
        for pattern, includes_low, includes_high in _SPELLINGS:
            if found := re.fullmatch(pattern, text):
                parts = found.groupdict()
                if parts.get("open") and parts.get("close"):
                    includes_low, includes_high = parts["open"] == "[", parts["close"] == "]"
                elif parts.get("under"):
                    includes_low, includes_high = True, False
                low, high = float(parts.get("low", -np.inf)), float(parts.get("high", np.inf))
                return cls(low, high, includes_low, includes_high) if low <= high else None
        return None

    @property
    def value(self) -> float:
        """The number that stands for the band: its middle, or else its one finite end, moved outward if excluded."""
        if np.isinf(self.low):
            return self.high - 0.5 * (not self.includes_high)
        if np.isinf(self.high):
            return self.low + 0.5 * (not self.includes_low)
        return (self.low + self.high) / 2

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Mark the values that lie in the band."""
        above = values >= self.low if self.includes_low else values > self.low
        return above & (values <= self.high if self.includes_high else values < self.high)


@dataclass(frozen=True)
class Bands(Form):
    """Each value in a band becomes that band's number. Other values stay, or go missing if the release pools them."""

    bands: dict[str, Band]  # by their spelling in the release
    pooled: bool
    closed: str | None  # "left" or "right", where two bands share an end

    @classmethod
    def recognise(cls, real: list[Cells], release: Cells, closed: str | None = None) -> "Bands | None":
        """Return the bands of the release, or None unless it has some that the real column lacks, and no other text."""
        if release.plain is not None:
            return None
        text = release.text[release.present & ~release.matching(_NO_BAND)].drop_duplicates()
        pooled = text.str.fullmatch(POOLED_LABEL)
        if len(text) > _MOST_BANDS or text[~pooled].isin(pd.concat([cells.spellings for cells in real])).all():
            return None
        bands = {label: band for label in text[~pooled] if (band := Band.parse(label))}
        if not bands and not (real[0].numbers < 0).any():  # otherwise 5- is a negative number
            bands = _from_lower_ends(text)
        if len(bands) < (~pooled).sum() or all(band.low == band.high for band in bands.values()):
            return None
        ways = [cls(bands, bool(pooled.any()), side) for side in ([closed] if closed else ["left", "right"])]
        # "60-70" beside "70-80" does not say where 70 goes. The way that fits the release's counts is taken.
        best = min(ways, key=lambda way: misfit(way, real[0], release))
        return best if ways[0]._settled() != ways[-1]._settled() or closed else replace(best, closed=None)

    @property
    def description(self) -> str:
        shared = f", each including its {'lower' if self.closed == 'left' else 'upper'} end" if self.closed else ""
        return f"the release's {len(self.bands)} bands{shared}" if len(self.bands) > 1 else "the release's one band"

    def kind(self, real_kind: Kind) -> Kind:
        return "number"

    def of_real(self, cells: Cells) -> Cells:
        values = real_numbers(cells)
        banded = np.full(len(values), np.nan) if self.pooled else values.copy()
        for band, value in self._settled():
            banded[band.holds(values)] = value
        return cells.holding(banded)

    def of_release(self, cells: Cells) -> Cells:
        banded = cells.spellings.map({label: band.value for label, band in self.bands.items()}).to_numpy(float)[
            cells.codes
        ]
        return cells.holding(np.where(np.isnan(banded), cells.numbers, banded))

    def _settled(self) -> list[tuple[Band, float]]:
        """Return each band with both ends decided, and its value."""
        lows = {band.low for band in self.bands.values()}
        highs = {band.high for band in self.bands.values()}
        whole = all(end % 1 == 0 for end in lows | highs if np.isfinite(end))
        settled = []
        for band in self.bands.values():
            decided = band
            if band.includes_low is None:
                includes_low = self.closed != "right" or band.low not in highs
                decided = Band(band.low, band.high, includes_low, self.closed == "right" or band.high not in lows)
                if whole and band.high + 1 in lows and band.high not in lows:  # 69.5 is in "60-69"
                    decided = replace(decided, high=band.high + 1, includes_high=False)
            settled.append((decided, band.value))
        return settled


def _from_lower_ends(labels: pd.Series) -> dict[str, Band]:
    """Return the bands if the labels are as Stata's `egen cut` writes them: 50-, 60- and so on, each up to the next."""
    if len(labels) > FEW_VALUES or not labels.str.fullmatch(r"\d+(?:\.\d+)?-").all():
        return {}
    lows = labels.str[:-1].astype(float).set_axis(labels).sort_values()
    highs = lows.shift(-1, fill_value=np.inf)
    return {label: Band(low, highs[label], True, False) for label, low in lows.items()}


def real_numbers(cells: Cells) -> np.ndarray:
    """Return a real column as numbers. A real value that is itself a band, such as [60-70), is taken at its middle."""
    if cells.plain is not None or len(cells.spellings) > _MOST_BANDS:
        return cells.numbers
    middles = np.array([band.value if (band := Band.parse(label)) else np.nan for label in cells.spellings])[
        cells.codes
    ]
    return np.where(np.isnan(middles) | cells.matching(_NO_BAND), cells.numbers, middles)
