"""Finite-size scaling: crossings, extrapolation and data collapse. Arrays in, estimates out."""
