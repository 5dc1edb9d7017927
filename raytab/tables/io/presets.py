"""Berka and Diabetes, prepared as in Shafieinejad et al. (2026), Appendix G."""

import pandas as pd

from raytab.support.errors import InputError
from raytab.tables.io.files import name_key
from raytab.tables.table import Kind

_BERKA: dict[str, Kind] = {
    "trans_id": "id",
    "account_id": "id",
    "trans_date": "integer",
    "trans_type": "category",
    "operation": "category",
    "amount": "number",
    "balance": "number",
    "k_symbol": "category",
    "bank": "category",
    "account": "integer",
}
_DIABETES_COUNTS = (
    "time_in_hospital",
    "num_lab_procedures",
    "num_procedures",
    "num_medications",
    "number_outpatient",
    "number_emergency",
    "number_inpatient",
    "number_diagnoses",
)


def apply_preset(preset: str, frame: pd.DataFrame, source: str, real: bool) -> tuple[pd.DataFrame, dict[str, Kind]]:
    """Prepare `frame` as the "berka" or "diabetes" preset says, and return it with the kinds of its columns.

    `source` names the table in messages. `real` is false for a synthetic table, which must keep all its rows, and may
    lack columns.
    """
    return _berka(frame, source, real) if preset == "berka" else _diabetes(frame, source, real)


def _berka(frame: pd.DataFrame, source: str, real: bool) -> tuple[pd.DataFrame, dict[str, Kind]]:
    frame = frame.rename(columns=name_key)
    raw = "date" in frame
    frame = frame.rename(columns={"date": "trans_date", "type": "trans_type"})
    if real:
        _require(frame, [name for name, kind in _BERKA.items() if kind != "id"], source, "berka")
    if raw:  # MIDST's files count days from the first transaction; the raw table has YYMMDD
        dates = pd.to_datetime(frame["trans_date"].astype("str"), format="%y%m%d", errors="coerce")
        if dates.hasnans:
            raise InputError(f"{source}, column 'date', row {dates.isna().argmax() + 1}: not a YYMMDD date")
        frame["trans_date"] = (dates - pd.Timestamp("1993-01-01")).dt.days
    for name in {"amount", "balance", "account"} & set(frame):
        frame[name] = frame[name].replace("", "0").fillna(0)
    if "trans_id" in frame and real:  # a synthetic table's IDs may repeat, and all its rows go out
        frame = frame.drop_duplicates("trans_id", ignore_index=True)
    return frame, {name: kind for name, kind in _BERKA.items() if name in frame}


def _diabetes(frame: pd.DataFrame, source: str, real: bool) -> tuple[pd.DataFrame, dict[str, Kind]]:
    if real:
        _require(frame, list(_DIABETES_COUNTS), source, "diabetes")
    special: dict[str, Kind] = dict.fromkeys(_DIABETES_COUNTS, "integer")
    special |= {"encounter_id": "id", "patient_nbr": "id"}
    return frame, {name: special.get(name_key(name), "category") for name in frame}


def _require(frame: pd.DataFrame, names: list[str], source: str, preset: str) -> None:
    present = set(map(name_key, frame))
    missing = [name for name in names if name not in present]
    if missing:
        raise InputError(f"{source} lacks columns that the {preset} preset needs: {', '.join(missing)}")
