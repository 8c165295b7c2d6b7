"""Scores of stored predictions: against the truth, without it, and downstream."""
