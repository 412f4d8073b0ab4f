"""Keys, links, opening without following, removal and protected paths."""
