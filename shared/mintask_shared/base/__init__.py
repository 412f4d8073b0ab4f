"""Errors, text, names and places. Nothing here imports the other folders."""
