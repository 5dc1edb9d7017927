"""Rows as points: embeddings, quantile transforms and the nearest-neighbour search."""
