"""How kernels are compiled and cached, and every private hook into Numba."""
