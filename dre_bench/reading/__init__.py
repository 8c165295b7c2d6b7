"""Read users' files and DataFrames into tables, without changing any value."""
