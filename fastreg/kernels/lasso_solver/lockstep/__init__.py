"""The method of `active_set`, for a register's worth of instances that move together.

A move is a long chain of steps that wait on each other, most of them on vectors as short as the
support. Here each lane holds one instance's support, so that those steps fill the registers, and
the instances' searches for an entrant overlap. What is not plainly optimal is left to the general
solver. A NaN in w marks a lane that has been given up.

From the bottom up: `batch`, `state`, `search` (for entrants), `moves`, `optimality` (the
certificate), `cohort` (the loop that joins them) and the kernel `designs`. For a few columns, the
kernel `tiny` forms the Gram matrices in lanes too, and `tableau` solves them there. `groups`
and `simplex` replace the moves for those problems.
"""
