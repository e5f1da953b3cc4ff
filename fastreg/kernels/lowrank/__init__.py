"""The nuclear norm: thresholding, the splitting method, and warps for TILT."""
