import os
import subprocess
import sys
from pathlib import Path

import raytab

# XGBoost's own loader then fails as it does on a Mac without libomp.
WITHOUT_OPENMP = """
import ctypes
from raytab.cli import reporting_errors

def load(path):
    raise OSError("Library not loaded: @rpath/libomp.dylib")

ctypes.cdll.LoadLibrary = load
with reporting_errors():
    import raytab.support.boosting
"""


def test_a_missing_openmp_runtime_gives_its_remedy_and_no_traceback():
    environment = os.environ | {"COLUMNS": "300"}
    ended = subprocess.run([sys.executable, "-c", WITHOUT_OPENMP], capture_output=True, text=True, env=environment)
    assert ended.returncode == 1 and "brew install libomp" in ended.stderr and "Traceback" not in ended.stderr


def test_xgboost_is_imported_in_one_place():
    importing = [
        path.name
        for path in Path(raytab.__file__).parent.rglob("*.py")
        if any(line.lstrip().startswith(("import xgboost", "from xgboost")) for line in path.read_text().splitlines())
    ]
    assert importing == ["boosting.py"]
