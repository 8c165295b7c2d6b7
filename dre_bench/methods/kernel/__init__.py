"""What the kernel methods share, and their solvers."""
