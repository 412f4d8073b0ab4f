"""What the client and the daemon say to each other."""
