"""Turning a name or an object into a method or dataset that the harness can run."""
