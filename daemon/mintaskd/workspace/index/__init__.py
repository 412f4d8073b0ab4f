"""What git has for a hidden path: which repository to ask, and asking it inside a box."""
