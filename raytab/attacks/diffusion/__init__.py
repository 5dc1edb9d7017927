"""Attacks on a diffusion model: the target's own, or a proxy trained on its synthetic rows."""
