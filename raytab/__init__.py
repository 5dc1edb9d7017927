"""Measure how much a synthetic table, or the model behind it, reveals about its training rows."""
