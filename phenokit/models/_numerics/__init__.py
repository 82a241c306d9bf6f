"""Kernels and numerical routines. They take arrays, and know nothing of phenotypes or estimators."""
