"""Products, norms and factorisations that know nothing of regression."""
