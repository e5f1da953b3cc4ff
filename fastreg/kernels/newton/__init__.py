"""Unpenalised and ridge fits of any loss, and their standard errors.

Small, well-conditioned problems go into vector lanes (`group`, `fit`, `errors`, and the kernel in
`lanes`). All others take the lasso's solver at l1 = 0, as the kernel in `single` does.
"""
