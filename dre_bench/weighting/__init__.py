"""Weights, drift and comparisons on users' own tables."""
