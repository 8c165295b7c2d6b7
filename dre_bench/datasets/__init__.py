"""Built-in datasets. Each module here is one dataset, found by its file name."""
