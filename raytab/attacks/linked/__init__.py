"""Attacks on linked tables. Those that need no model score rows in every view of a database, and pool them by person.

`evidence` gives each view as evidence about a single table, `gaps` is the distance that is measured there, and
`attacks` turns the views' scores into people's.

`residuals` and `stored_values` probe a ClavaDDPM instead, or a proxy that is trained on the release.
"""
