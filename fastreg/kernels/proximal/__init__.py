"""Proximal gradient descent: ISTA and FISTA for any loss and penalty."""
