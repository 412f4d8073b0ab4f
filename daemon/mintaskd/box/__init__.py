"""A plan, its bubblewrap arguments, and a running box."""
