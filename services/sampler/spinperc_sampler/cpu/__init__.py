"""Markov chains on the CPU: sixteen replicas, one in each bit of a site."""
