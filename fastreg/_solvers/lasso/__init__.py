"""The lasso family's routes, and its rescue in NumPy."""
