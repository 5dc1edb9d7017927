"""Generators and models that users bring: programs, Python classes and noise predictors."""
