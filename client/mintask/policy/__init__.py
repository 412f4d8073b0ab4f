"""The user's policy: patterns, the matcher, rules, and reading and editing the file."""
