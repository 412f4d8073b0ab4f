"""Keeps a box from telling the host's git what to run or where to look. Git is never run here."""
