"""Turn two tables into the numeric matrices that a method is fitted to."""
