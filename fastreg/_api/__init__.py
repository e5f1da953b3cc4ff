"""The public functions, one file a family: a signature, a docstring and a Job."""
