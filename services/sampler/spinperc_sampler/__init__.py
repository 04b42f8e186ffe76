"""Monte Carlo sampling of lattices, on the CPU and on CUDA."""
