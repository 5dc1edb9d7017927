"""Attacks on linked tables that need no model. Each scores rows in every view of a database, and pools them by person.

`evidence` gives each view as evidence about a single table, `gaps` is the distance that is measured there, and
`attacks` turns the views' scores into people's.
"""
