"""Network parts and training loops that several generators share."""
