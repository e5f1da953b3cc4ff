"""What every kernel is made of: compiler settings, vectors, workspaces and statuses."""
