"""The `study` job: many runs that share one store.

A *factor* is something that the study varies, and a *level* is one of its values. A *cell* is one run: a dataset, a
seed, and a level of each factor.
"""
