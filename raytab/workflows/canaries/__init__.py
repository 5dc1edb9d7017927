"""Testing a claim of differential privacy with canaries: made-up rows that are each trained on by the toss of a coin.

Canaries have models of their own, so a run's targets, and every other figure, are the same with or without them.
"""
