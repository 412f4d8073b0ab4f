"""The task file, its arguments and placeholders, and the command line's options."""
