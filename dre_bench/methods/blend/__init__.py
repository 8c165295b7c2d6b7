"""The candidates of `auto`, and how it combines them."""
