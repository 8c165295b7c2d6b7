"""One order of methods over the core suite: its grid of trials, its scores, and its page."""
