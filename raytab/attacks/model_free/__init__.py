"""Attacks that need only tables, and no model."""
