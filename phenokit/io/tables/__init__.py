"""Containers: getting rows out of a file, a folder or a query as its owner saved them, and writing tables."""
