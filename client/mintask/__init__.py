"""The client: judges a task's declarations against the user's policy, and writes a verdict."""
