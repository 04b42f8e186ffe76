"""Markov chains of any model on any geometry: 32 replicas, one in each bit of a site."""
