"""Reading TOML, with the line of each key."""
