"""Checks that one machine can do a job's work. They need no Ray; `cluster/inspection.py` runs them on every node."""
