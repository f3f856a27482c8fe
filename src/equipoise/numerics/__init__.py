"""Numerical building blocks: arrays, the model matrix, solvers, threads and the memory budget."""
