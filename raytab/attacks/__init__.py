"""Membership attacks: evidence in, one score for each candidate row out."""

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence, Need, Release, Shadow

__all__ = ["Attack", "Evidence", "Need", "Release", "Shadow"]
