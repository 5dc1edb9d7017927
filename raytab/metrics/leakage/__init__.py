"""How well the attacks did: ROC statistics, their bounds and their chance levels."""
