"""Finite-size scaling: from a table of curves to a threshold and exponents whose errors hold."""
