"""From two tables to the matrices that a method sees."""
