"""The store, its records and the log."""
