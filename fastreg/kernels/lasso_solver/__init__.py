"""The lasso solver.

It works on columns and a target of unit length, so that no decision depends on the data's units.
From the bottom up: `problem` (coordinates), `gap` (the certificate), `factor` and `active_set`
(exact solves on the support), `accelerated` (FISTA), `basis` and `working_set` (what touches X),
`solver` (the loop that joins them) and `units`. The kernels are `paths` for a chunk, `single` for
one problem, and `top` for the plainest l1_max. `lockstep` solves a register's worth of instances at
once, and leaves the hard ones to `paths`.

`structures` adds bounds, a total or groups to a problem.

Other losses wrap that solver in Newton steps: `rows` (η and the slopes), `model` (the quadratic
model), `steps` (the line search and the certificate), `separation`, `rounds` (steps on one working
set), `starts`, and `proximal_newton` (the loop that joins them).

A sparse X takes the same loops, from `sparse_paths`. `sparse_columns` has the variants of what
reads columns, and `coordinates` the iterations that come before an exact solve.
"""
