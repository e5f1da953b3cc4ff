"""Proximal gradient descent: ISTA and FISTA for any loss and penalty.

`step` is the method. A `block` of instances takes it together, in `rows` that share an X or in
vector `lanes`. Squared loss gets its gradient from a Gram matrix (`row_steps`, `lane_steps`,
`leaps`), and any other from X itself (`loss_steps`). `instances` moves problems into a block and
iterates out of it. `sparse` takes a sparse X, on which squared loss is like any other.
`single` and `any_gradient` are the kernels for users' own loops.
"""
