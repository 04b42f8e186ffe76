"""Markov chains on an NVIDIA GPU: 64 replicas, one in each bit of a site, in C order."""
