"""The prompts and reply formats that are sent to the language model.

Everything in them comes from the training rows. The schema's vocabulary is never used, because it may hold labels
that only non-members have.
"""

import json
from typing import Any

import numpy as np
import pandas as pd

from raytab.generators.llm.recipe import LLMRecipe
from raytab.tables import Column, Table

_LISTED_LABELS = 20  # in a column's summary
_ENUM_LABELS = 100  # a column with more labels than this accepts any string
_ENUM_TOTAL = 1000  # hosted APIs limit the labels in a whole JSON schema
_DATE_FORMATS = {"date": "%Y-%m-%d", "datetime": "%Y-%m-%dT%H:%M:%SZ"}
# For each kind of column, how the prompt describes it, and its JSON schema.
_TYPES: dict[str, tuple[str, dict[str, Any]]] = {
    "number": ("number", {"type": "number"}),
    "integer": ("integer", {"type": "integer"}),
    "date": ("date, YYYY-MM-DD", {"type": "string", "format": "date"}),
    "datetime": ("time, YYYY-MM-DDThh:mm:ssZ", {"type": "string", "format": "date-time"}),
    "boolean": ("true or false", {"type": "boolean"}),
    "category": ("label", {"type": "string"}),
}
_ROLE = (
    "You write synthetic tables. New rows should follow the examples in each column's distribution and in how "
    "the columns depend on each other, and should be as varied as real records are. You answer in JSON only."
)


class Prompts:
    """Writes the requests for one training table."""

    def __init__(self, recipe: LLMRecipe, table: Table) -> None:
        self.recipe = recipe
        columns = list(zip(table.schema.features, table.values.T, strict=True))
        lines = [_column_line(column, values, recipe.summary_statistics) for column, values in columns]
        self._columns = "\n".join(lines)
        most_labels = min(_ENUM_LABELS, _ENUM_TOTAL // max(table.schema.categorical.sum(), 1))
        cell_schemas = {column.name: _cell_schema(column, values, most_labels) for column, values in columns}
        self._row_schema = _object_schema(cell_schemas)

    def messages(self, examples: Table, rows: int) -> list[dict[str, str]]:
        """Return the chat messages that show `examples` and ask for `rows` new rows."""
        cells = zip(examples.schema.features, examples.values.T, strict=True)
        frame = pd.DataFrame({column.name: _written(column, values) for column, values in cells})
        request = (
            f"Table: {self.recipe.dataset}\n\nColumns, of which the last is the outcome:\n{self._columns}\n\n"
            f"Examples, as CSV:\n{frame.to_csv(index=False)}\n"
            f'Write {rows} new rows. Reply with a JSON object whose key "rows" holds a list of them, each an '
            "object with exactly these columns as its keys. A missing value is null."
        )
        return [{"role": "system", "content": _ROLE}, {"role": "user", "content": request}]

    def response_format(self, rows: int) -> dict[str, Any]:
        """Return the API's `response_format` for a reply of exactly `rows` rows."""
        if self.recipe.reply_format == "json_object":
            return {"type": "json_object"}
        row_list = {"type": "array", "items": self._row_schema, "minItems": rows, "maxItems": rows}
        schema = _object_schema({"rows": row_list})
        return {"type": "json_schema", "json_schema": {"name": "table", "strict": True, "schema": schema}}


def _written(column: Column, values: np.ndarray) -> pd.Series:
    """Return a column's values as the prompt writes them."""
    if column.categorical:
        return pd.Series([column.labels[code] for code in values.astype(int)])
    cells = column.decode(values)
    return cells.dt.strftime(_DATE_FORMATS[column.kind]) if column.kind in _DATE_FORMATS else cells


def _column_line(column: Column, values: np.ndarray, with_summary: bool) -> str:
    description, _ = _TYPES[column.kind]
    line = f"- {json.dumps(column.name, ensure_ascii=False)} ({description})"
    return f"{line}: {_summary(column, values)}" if with_summary else line


def _summary(column: Column, values: np.ndarray) -> str:
    if column.categorical:
        shares = _written(column, values).value_counts(normalize=True).head(_LISTED_LABELS)
        return ", ".join(f"{label or 'missing'} {share:.0%}" for label, share in shares.items())
    present = values[~np.isnan(values)]
    facts = [f"missing {1 - len(present) / len(values):.0%}"] if len(present) < len(values) else []
    if len(present):
        low, median, high = _written(column, np.quantile(present, [0, 0.5, 1], method="nearest"))
        facts.append(f"from {low} to {high}, median {median}")
        if column.kind not in _DATE_FORMATS:
            facts.append(f"mean {present.mean():.4g}, standard deviation {present.std():.4g}")
    return ", ".join(facts)


def _cell_schema(column: Column, values: np.ndarray, most_labels: int) -> dict[str, Any]:
    _, schema = _TYPES[column.kind]
    labels = set(_written(column, values)) if column.categorical else set()
    named_labels = labels - {""}
    if column.kind == "category" and 0 < len(named_labels) <= most_labels:
        schema = {**schema, "enum": sorted(named_labels)}
    if "" in labels or np.isnan(values).any():
        return {"anyOf": [schema, {"type": "null"}]}
    return schema


def _object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
