"""One model of changes: a starting state, the host's tree, and a box's version of that tree."""
