"""The calibrated neighbours attack."""
