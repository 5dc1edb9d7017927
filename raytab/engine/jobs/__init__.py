"""Submitting work through Ray's Jobs API. This file imports nothing, so that the head's scripts start fast."""
