"""Where a text pauses, and where it can be cut."""
