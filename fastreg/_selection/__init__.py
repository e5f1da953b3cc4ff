"""Grids, folds, scores and the choice of a model."""
