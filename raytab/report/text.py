"""Making users' text safe to show, and short enough for the space that it has."""

import re
import unicodedata
from collections.abc import Sequence

# Control characters, marks that reverse the text around them, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Inline syntax, the start of a bare link, and what opens a block at the start of a line.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>&|~$#]|:(?=//)|(?<=www)\.|^[-+=]", re.IGNORECASE)
# GitHub finds mentions, addresses, issue numbers and emoji even in escaped text.
_GITHUB_REFERENCE = re.compile(r"(@|#(?=\d)|:(?=[\w+-]+:)|\bGH-(?=\d))", re.IGNORECASE)
_WORD_JOINER = "\u2060"
_NAME_WIDTH = 30


def visible(text: str) -> str:
    """Return `text` on one line, with a replacement mark for each character that could disturb a page."""
    return _UNPRINTABLE.sub("\ufffd", re.sub(r"[\t\r\n]+", " ", text))


def markdown(text: str) -> str:
    """Return Markdown that shows `text` as it is, in a paragraph, a list or a table's cell."""
    unlinked = _GITHUB_REFERENCE.sub(rf"\1{_WORD_JOINER}", visible(text).strip())
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", unlinked)
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)


def width(text: str) -> float:
    """Return roughly how much of a line `text` takes, in average letters."""
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in "MWmw@%" or unicodedata.east_asian_width(letter) in "WF":
        return 2
    return 1 if letter.isascii() and not letter.isupper() else 1.5


def clip(text: str, most: float) -> str:
    """Cut the middle out of `text` if it is wider than `most` letters. Long names tend to differ at their ends."""
    if width(text) <= most:
        return text
    kept = int(most) // 2
    while width(text[:kept] + text[-kept:]) > most - 2:
        kept -= 1
    return f"{text[:kept]}…{text[-kept:]}"


def name_some(names: Sequence[str], most: float) -> str:
    """Quote as many of `names` as fit in `most` letters, and count the rest."""
    quoted = [f"'{clip(name, _NAME_WIDTH)}'" for name in names]
    shown = _fitting(quoted, most)
    rest = f" and {len(names) - len(shown):,} more" if len(shown) < len(names) else ""
    return ", ".join(shown) + rest


def fit(sentences: Sequence[str], most: float) -> str:
    """Join as many of `sentences` as fit in `most` letters, and say so if some are left out."""
    shown = _fitting([clip(sentence, most) for sentence in sentences], most)
    return " ".join([*shown, "The evidence has more."] if len(shown) < len(sentences) else shown)


def _fitting(parts: Sequence[str], most: float) -> list[str]:
    shown: list[str] = []
    for part in parts:
        if shown and width(", ".join([*shown, part])) > most:
            break
        shown.append(part)
    return shown
