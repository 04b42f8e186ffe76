"""Cluster labelling: the largest cluster, the census and wrapping."""
