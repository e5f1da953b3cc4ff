"""Fits without an L1 term, and their standard errors."""
