"""Refusals, snippets, prompts and the console."""
