"""Training F5."""
