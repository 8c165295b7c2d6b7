"""From a name or an object to something that the harness can run."""
