"""What the built-in datasets share."""
