"""The Ensemble attack and its features."""
