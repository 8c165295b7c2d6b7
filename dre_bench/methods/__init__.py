"""Built-in methods. Each module here is one method, found by its file name."""
