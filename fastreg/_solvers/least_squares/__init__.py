"""Least squares, ridge, gradient descent and what else follows from the SVD of X."""
