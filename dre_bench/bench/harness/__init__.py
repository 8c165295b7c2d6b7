"""Plan, workers and store. Knows no particular method, dataset or metric."""
