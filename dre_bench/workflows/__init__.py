"""What users do, as functions: run, check, compare, weights and new."""
