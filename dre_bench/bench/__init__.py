"""The benchmark: running suites, and what is made of their results. It knows nothing of users' tables."""
