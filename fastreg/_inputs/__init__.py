"""From what callers pass to checked arrays."""
