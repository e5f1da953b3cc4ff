"""For the sweep's shapes: what peers roughly cost, in nanoseconds, and what a function takes."""


def products(s, weight=1):
    """The cost of a Gram matrix for each X, and a product for each y."""
    gram = 500 + s.n * s.p * (2 + 0.05 * min(s.n, s.p))
    return weight * (s.designs * gram + s.count * (10 + 2 * (s.n + s.p) + 0.1 * s.n * s.p))


def svd(s):
    return products(s) + s.designs * (2000 + s.n * s.p * (15 + 0.5 * min(s.n, s.p)))


def descents(s, steps):
    return products(s, 2) + steps * s.count * s.p * (3 + 0.2 * min(s.n, s.p))


def own(s):
    return s._replace(designs=s.count)


def plain(s):
    """For functions that have no X."""
    return own(s)._replace(order="C", hard=False)


def vectors(s):
    return plain(s)._replace(n=1)


def stack(s):
    """A batch in C order, as a loop's first compilation sees it."""
    return own(s._replace(count=max(s.count, 2), order="C"))


def some_rows(s):
    return s._replace(n=max(s.n, 8))


def one_design(s):
    return s._replace(designs=1)


def one_target(s):
    return s._replace(count=1, designs=1, n=max(s.n, 10))


def elements(weight):
    return lambda s: s.count * (20 + weight * s.n * s.p) + 5000 * s.n


def lasso_cost(s, solves=1):
    calls = s.count * (1000 if s.shared else 5000) + s.designs * 30_000
    return solves * (calls + descents(s, 200 if s.hard else 20))
