"""What batched functions return, and the one warning that a call may give."""
