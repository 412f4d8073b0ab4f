"""Holding a task to its verdict, and opening what it may have."""
