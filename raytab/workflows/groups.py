"""Noticing that a table has several rows for each person, when the job names no group column."""

import pandas as pd

from raytab.tables import Reconciled, TableOptions
from raytab.tables.identifiers import counts_rows
from raytab.tables.io.kinds import named_like_id

_REPEATED_TEXT = 0.02  # names and notes can repeat this often by chance
_FEW_CODES = 30  # a column such as admission_type_id has no more values than this


def group_warnings(tables: Reconciled, options: TableOptions, members: str, others: str | None = None) -> list[str]:
    """Return a warning for each column that seems to name people and repeats. `members` and `others` are roles."""
    if options.group:
        return []
    return [
        f"{finding}. If that column names people, this result understates what is revealed about them: "
        f"pass --group '{name}'."
        for name, finding in repeating_ids(tables, members, others).items()
    ]


def repeating_ids(tables: Reconciled, members: str, others: str | None = None) -> dict[str, str]:
    """Return the columns that seem to name people and repeat, each with the evidence as a clause."""
    findings = {}
    other_columns = _naming_columns(tables, others) if others else {}
    for name, values in _naming_columns(tables, members).items():
        other_values = other_columns.get(name, values[:0])
        repeated = values.duplicated().mean() if len(values) else 0
        shared = other_values.isin(values).mean() if len(other_values) else 0
        is_text = name in tables.identifiers[members]
        if not is_text and values.nunique() <= _FEW_CODES and (shared > 0.5 or not len(other_values)):
            continue
        if repeated > (0 if named_like_id(name) else _REPEATED_TEXT):
            findings[name] = f"The values of '{name}' repeat"
        elif shared > _REPEATED_TEXT and not counts_rows(other_values.astype("str")):
            findings[name] = f"{shared:.0%} of the holdout's values of '{name}' are also in the training table"
    return findings


def _naming_columns(tables: Reconciled, role: str) -> dict[str, pd.Series]:
    """Return the present values of the ID and text columns, and of any other column that is named like an ID."""
    text = tables.identifiers[role] | {name: v for name, v in tables.unread[role].items() if named_like_id(name)}
    columns = {name: values[values != ""] for name, values in text.items()}
    table = tables.tables[role]
    for name, values in zip(table.schema.names, table.values.T, strict=True):
        if named_like_id(name):
            columns[name] = pd.Series(values).dropna()
    return columns
