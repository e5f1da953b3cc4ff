"""OLS and ridge."""
