"""Newton's method: unpenalised and ridge fits of any loss, their errors, and small L1 fits.

Small, well-conditioned problems go into vector lanes (`group`, `fit`, `errors`, and the kernel in
`lanes`). All others take the lasso's solver at l1 = 0, as the kernel in `single` does. Batches of
small L1 fits share `group`: see `model`, `proximal` and the kernel in `lasso`.
"""
