"""What `auto` blends, and how."""
