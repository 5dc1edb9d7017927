import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real tables, which the project does not ship."""
    if not os.environ.get("RAYTAB_DATA"):
        pytest.skip("RAYTAB_DATA is unset")
    return Path(os.environ["RAYTAB_DATA"])


@pytest.fixture(scope="module")
def embedded_ray():
    """One private Ray for a module's tests, where each job would otherwise start its own."""
    from raytab.engine.runtime import ray_runtime

    with ray_runtime():
        yield
