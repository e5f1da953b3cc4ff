"""Each family's table of routes, and the algorithms that run in NumPy."""
