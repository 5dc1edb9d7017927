"""Attacks on a diffusion model.

A diffusion model learns to remove noise from its training rows, and does so a little better on those rows than on
others. A white-box attack measures that on the target's own model. A black-box attack measures it on a *proxy*: a
model that the attacker trains on the target's synthetic rows.
"""
