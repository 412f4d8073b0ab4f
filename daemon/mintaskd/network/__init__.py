"""The filter: a box with a network of its own, and named hosts at the edge of it."""
