"""The nuclear norm and its uses."""
