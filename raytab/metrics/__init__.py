"""ROC statistics, the worst case and its verdict, privacy heuristics, fidelity and utility."""
