"""What a box works on: the project or a session, with git's guards."""
