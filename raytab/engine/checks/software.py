"""Checking that a machine has the same software as the driver, and that it loads."""

import importlib
import platform
from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, version

from raytab.engine.checks.check import Check
from raytab.support.sources import package_digest

# The packages that decide a model or a score, each with the module that it installs.
_PACKAGES = {
    "torch": "torch",
    "numpy": "numpy",
    "pandas": "pandas",
    "pyarrow": "pyarrow",
    "pydantic": "pydantic",
    "safetensors": "safetensors",
    "scikit-learn": "sklearn",
    "scipy": "scipy",
}


def installed_versions() -> dict[str, str]:
    """Return this machine's version of Python, of raytab and of each package that matters to a result.

    raytab's is a digest of its source, since two checkouts can share a version number.
    """
    versions = {"Python": platform.python_version(), "raytab": package_digest()[:8]}
    for name in ("ray", *_PACKAGES):
        try:
            versions[name] = version(name).partition("+")[0]  # a head may well have torch's CPU build
        except PackageNotFoundError:
            versions[name] = "missing"
    return versions


def check_versions(on_driver: Mapping[str, str]) -> Check:
    """Compare this machine's versions with the driver's."""
    here = installed_versions()
    differing = [
        f"{name} is {here[name]} and not {wanted}" for name, wanted in on_driver.items() if here[name] != wanted
    ]
    if differing:
        message = (
            f"the software differs from the driver's, so results may too: {'; '.join(differing)}. "
            "Use one image or environment for every node."
        )
        return Check(subject="versions", status="warning", message=message)
    shown = ", ".join(f"{name} {here[name]}" for name in ("Python", "raytab", "ray", "torch"))
    return Check(subject="versions", status="ok", message=f"{shown}.")


def check_imports() -> list[Check]:
    """Import each package, and return a problem for each one that does not load. It takes a few seconds."""
    problems = []
    for module in (*_PACKAGES.values(), "xgboost"):
        try:
            importlib.import_module(module)
        except Exception as error:  # a missing system library raises whatever the package likes
            message = f"{module} cannot be imported. Install it, with what it needs: {str(error).strip()}"
            problems.append(Check(subject="versions", status="problem", message=message))
    return problems
