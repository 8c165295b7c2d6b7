"""What all built-in methods share."""
