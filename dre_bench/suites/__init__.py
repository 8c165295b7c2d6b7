"""Built-in suites. Each module here holds one experiment as plain values."""
