"""Checks that need no attack. Each can raise a doubt, which stops a pass."""
