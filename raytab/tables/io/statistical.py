"""Reading the files of Stata, SPSS and SAS."""

from typing import Any

import pandas as pd
import pyarrow as pa

from raytab.tables.io.limits import check_size, most_rows
from raytab.tables.io.opening import File

# By suffix, the name of pyreadstat's function.
READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_statistical(file: File, suffix: str) -> pd.DataFrame:
    """Return the table in a file of the format that `suffix` names, with its dates and its value labels applied."""
    import pyreadstat  # only now, since few tables need it

    read = getattr(pyreadstat, READERS[suffix])
    with file.open() as content:
        _, metadata = read(content, metadataonly=True)
        check_size(metadata.number_rows or 0, metadata.number_columns, str(file.path))
        content.seek(0)
        if suffix == ".dta":
            frame = _read_stata(content)
        else:
            # Some files do not declare their rows.
            frame, _ = read(content, row_limit=most_rows(metadata.number_columns) + 1)
    for name, labels in metadata.variable_value_labels.items():
        # Labels for only some values, such as the two ends of a scale, leave a column of numbers.
        if frame[name].dropna().isin(labels).all():
            frame[name] = frame[name].map(labels)
    return frame


def _read_stata(content: Any) -> pd.DataFrame:
    frame = pd.read_stata(content, convert_categoricals=False)  # pandas knows more of Stata's date formats
    # Stata keeps 72.3 in single precision by default, and exports it as 72.3, not as 72.30000305.
    for name in frame.columns[frame.dtypes == "float32"]:
        frame[name] = pa.array(frame[name]).cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return frame
