"""One model of results, loaded from folders, exported files and the shipped scores."""
