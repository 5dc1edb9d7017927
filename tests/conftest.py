import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real tables, which the project does not ship."""
    if not os.environ.get("RAYTAB_DATA"):
        pytest.skip("RAYTAB_DATA is unset")
    return Path(os.environ["RAYTAB_DATA"])
