"""OLS, ridge and early stopping."""
