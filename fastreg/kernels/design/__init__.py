"""Weights, centring and scaling, and the way back to the caller's units."""
