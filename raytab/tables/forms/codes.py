"""Labels that a release has cut short, pooled as "Other", or sorted into groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from raytab.tables.forms.base import CLEAR_ROWS, POOLED_LABEL, Form
from raytab.tables.io.cells import Cells
from raytab.tables.io.encoding import fold
from raytab.tables.io.spellings import meaning, relabel
from raytab.tables.table import Kind

_MASK = r"^(.*?[^\W_xX])[.\- ]?(?:[*#]+|[xX]{2,}|\.[-xX])$"  # as in 021**, 021xx, 250.x and E11.-


class _OfLabels(Form):
    def kind(self, real_kind: Kind) -> Kind:
        return "category"


@dataclass(frozen=True)
class Prefix(_OfLabels):
    """Each code is cut to `length` characters or, with None, at its first dot, dash or space."""

    length: int | None
    width: int = 0  # codes of digits are first given back the leading zeros that they had at this width

    @classmethod
    def declared(cls, real: list[Cells], length: int) -> "Prefix":
        """Return the prefix of this length."""
        labels = pd.concat([cells.distinct_labels for cells in real])
        return cls(length, int(labels.str.len().max()) if labels.str.fullmatch(r"\d*").all() else 0)

    @classmethod
    def recognise(cls, real: list[Cells], release: Cells, masked_only: bool) -> "Prefix | None":
        """Return the cut that changes no label of the release, and makes many more real rows match one; or None."""
        labels = release.distinct_labels[~_is_kept(release.distinct_labels)]
        if labels.empty or (masked_only and not labels.str.fullmatch(_MASK).all()):
            return None
        labels = _unmasked(labels)
        known = set(labels.map(meaning))

        def matched(cells: Cells) -> float:
            return float(cells.distinct_labels.map(meaning).isin(known).to_numpy()[cells.codes].mean())

        cuts = [cls(None), cls.declared(real, int(labels.str.len().max()))]
        cuts = [cut for cut in cuts if cut.length or not labels.str.contains(r".[.\- ]").any()]
        best = max(cuts, key=lambda cut: matched(cut.of_real(real[0])))
        gain = matched(best.of_real(real[0])) - matched(real[0])
        return best if gain * len(release.series) >= CLEAR_ROWS else None

    @property
    def description(self) -> str:
        return f"prefixes of {self.length} characters" if self.length else "the part before a dot, dash or space"

    def of_real(self, cells: Cells) -> Cells:
        return self._cut(cells, cells.distinct_labels.str.zfill(self.width))

    def of_release(self, cells: Cells) -> Cells:
        labels = _unmasked(cells.distinct_labels)
        return self._cut(cells, labels.str.zfill(self.length) if self.width else labels)

    def _cut(self, cells: Cells, labels: pd.Series) -> Cells:
        cut = labels.str[: self.length] if self.length else labels.str.replace(r"^(.+?)[.\- ].*", r"\1", regex=True)
        return relabel(cells, cut.mask(_is_kept(cells.distinct_labels), cells.distinct_labels))


@dataclass(frozen=True)
class Pooled(_OfLabels):
    """The real labels that the release lacks become its label for the rest, such as "Other"."""

    label: str
    kept: frozenset[str]  # the meanings of the release's labels

    @classmethod
    def recognise(cls, real: list[Cells], release: Cells, label: str | None = None) -> "Pooled | None":
        """Return the pooling if the release has such a label, and uses it for more than the real column does."""
        shares = release.label_counts / len(release.series)
        names = [label] if label else list(shares.index[shares.index.str.fullmatch(POOLED_LABEL)])
        real_shares = real[0].label_counts / len(real[0].series)
        real_shares.index = real_shares.index.map(meaning)
        kept = frozenset(shares.index.map(meaning))
        lacking = real_shares[~real_shares.index.isin([*kept, ""])].sum()
        for name in names:
            own = real_shares[real_shares.index == meaning(name)].sum()
            clear = lacking * len(release.series) >= CLEAR_ROWS and shares.get(name, 0) > own + lacking / 2
            if label or (lacking and not own) or clear:
                return cls(name, kept)
        return None

    @property
    def description(self) -> str:
        return "the release's labels, with all others pooled"

    def of_real(self, cells: Cells) -> Cells:
        labels = cells.distinct_labels
        return relabel(cells, labels.where(labels.map(meaning).isin([*self.kept, ""]), self.label))


@dataclass(frozen=True)
class Groups(_OfLabels):
    """Each real label becomes the group that the user has put it in. Other labels stay."""

    members: Mapping[str, Sequence[object]]  # each of the release's labels, to the real labels that it stands for

    @property
    def description(self) -> str:
        return f"{len(self.members)} declared groups"

    def of_real(self, cells: Cells) -> Cells:
        group_of = {meaning(str(label)): group for group, labels in self.members.items() for label in labels}
        return relabel(cells, cells.distinct_labels.map(lambda label: group_of.get(meaning(label), label)))

    def of_release(self, cells: Cells) -> Cells:
        return cells


@dataclass(frozen=True)
class OneMissingLabel(_OfLabels):
    """Labels such as NA and None become one, as they do when pandas reads and writes a file."""

    @classmethod
    def recognise(cls, real: list[Cells], release: Cells) -> "OneMissingLabel | None":
        """Return this form if the release has one such label, and lacks several real ones or one that is common."""
        ours, theirs = (
            counts[counts.index.map(meaning) == ""] for counts in (real[0].label_counts, release.label_counts)
        )
        if len(ours) < 2 or len(theirs) != 1:
            return None
        lacking = ours[ours.index.map(fold) != fold(theirs.index[0])].sum() / len(real[0].series)
        return cls() if lacking * len(release.series) >= CLEAR_ROWS else None

    @property
    def description(self) -> str:
        return "labels with one mark for all missing values"

    def of_real(self, cells: Cells) -> Cells:
        return relabel(cells, cells.distinct_labels.where(cells.distinct_labels.map(meaning) != "", ""))


def _is_kept(labels: pd.Series) -> pd.Series:
    """Mark the labels that are no codes, and so are never cut."""
    return labels.str.fullmatch(POOLED_LABEL) | (labels.map(meaning) == "")


def _unmasked(labels: pd.Series) -> pd.Series:
    return labels.str.replace(_MASK, r"\1", regex=True)
