"""Gradient descent: its filters, and proximal steps."""
