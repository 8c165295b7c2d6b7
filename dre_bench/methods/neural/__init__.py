"""What the neural methods share: one stacked trainer."""
