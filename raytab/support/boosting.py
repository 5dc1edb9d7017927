"""XGBoost, imported so that a missing OpenMP runtime is an error with a remedy. Import it only from here."""

from raytab.support.errors import RunError

try:
    import xgboost
except ValueError as error:  # XGBoostError, which cannot be named when the import fails
    if "could not be loaded" not in str(error):
        raise
    raise RunError(
        "XGBoost cannot load its library, which usually means that OpenMP is missing. "
        "On macOS, run: brew install libomp. On Linux, install libgomp."
    ) from error

__all__ = ["xgboost"]
