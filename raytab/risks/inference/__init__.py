"""Inference: guessing a person's secret column from the columns that are known."""
