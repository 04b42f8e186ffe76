"""Clusters of packed lattices: the mask of the largest, and the census of all."""
