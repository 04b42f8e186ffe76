"""Markov chains on an NVIDIA GPU: 64 replicas, one in each bit of a site, in C order.

`chains` turns a group's steps into jobs, `batch` gathers the jobs of many groups into launches,
and `program` is the one kernel that runs them, in the stages of the other modules.
"""
