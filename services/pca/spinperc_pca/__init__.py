"""Principal component analysis of packed lattices."""
