"""The sweep's cells for other losses and penalties, subsets, momentum and conjugate gradients."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np

from . import (
    estimators,
    formulas,
    glm,
    interfaces,
    iterations,
    lasso,
    lasso_losses,
    lasso_structures,
    proximal,
    sparse,
    subsets,
)
from .budgets import (
    descents,
    elements,
    lasso_cost,
    one_design,
    one_target,
    own,
    plain,
    products,
    stack,
    svd,
)
from .rows import in_order
from .shapes import Family

_LOSSES = "logistic", "poisson", "Huber"
_STEPS = {name: {"penalty": name} for name in ("groups", "bounds", "MCP")}
_STEPS["FISTA"] = {"accelerate": True}
_STRUCTURES = {
    "groups": lasso_structures.Kind("groups", 3),
    "bounds": lasso_structures.BOUNDS,
    "simplex": lasso_structures.SIMPLEX,
}


def _rho(s):
    return 0.9 if s.hard else 0.3


def _sparsity(s):
    return min(max(min(s.n, s.p) // 4, 1), 10)


def _ordered(build):
    """X in the drawn order."""

    def build_ordered(s, seed):
        row = build(s, seed)

        def make():
            X, *rest = row.make()
            return in_order(X, s.order), *rest

        return replace(row, make=make)

    return build_ordered


def _double(s):
    return s._replace(dtype=np.float64)


def _easy(s):
    """For rows whose columns have a correlation of their own."""
    return _double(s)._replace(hard=False)


def _rows(least, for_each_column=0, narrow=_double):
    return lambda s: narrow(s._replace(n=max(s.n, least + for_each_column * s.p)))


def _stacked(narrow):
    return lambda s: stack(narrow(s))


def _pgd(s, seed, **term):
    recipe = {"k": _sparsity(s), "rho": _rho(s), "shared": s.shared, "seed": seed}
    return proximal.pgd_row("", 1, *s[:3], fraction=0.05, **recipe, **term)


def _pgd_with_loss(s, seed):
    return _pgd(s, seed, loss=s.variant)


def _pgd_with_penalty(s, seed):
    return _pgd(s, seed, **_STEPS[s.variant])


def _in_pairs(s):
    return _double(s)._replace(p=s.p + s.p % 2, n=max(s.n, 8))


def _pgd_cost(s):
    """Two layouts, each with its trials of chunk sizes; and the check."""
    each = s.n * (3 + s.p * (0.1 if s.shared else 1)) + 20 * s.p
    return 2 * (proximal.STEPS * (s.count * each + 1e4 * s.designs**0.5) + svd(s) + s.p**3)


def _lasso_with_loss(s, _, loss=None):
    loss = loss or s.variant
    peers = {"logistic": ["liblinear"], "poisson": ["glmnet"] * (s.p > 1), "Huber": []}[loss]
    peers += ["JAX FISTA"] + ["skglm"] * (s.count <= 10 and s.n * s.p >= 10**5)
    recipe = _sparsity(s), _rho(s), 0.1, peers, s.shared and s.count > 1
    return lasso_losses.loss_row(loss, "", 1, *s[:3], *recipe)


def _newton_cost(s):
    return 5 * s.count * (200 + s.n * (20 + s.p * (2 + 0.05 * s.p)))


def _lasso_with_loss_cost(s):
    """With the search for each peer's effort."""
    return _newton_cost(s) + 2000 * min(s.count, 20) * s.n * (s.p + 5)


def _structured(s, seed):
    kind = _STRUCTURES[s.variant]
    peers = [*lasso_structures.FISTAS, "lsq_linear" if s.variant == "bounds" else "SPAMS"]
    if (s.variant == "simplex" and not s.shared) or (s.variant == "bounds" and s.shared):
        peers.pop()
    recipe = {"fraction": 0.1 * (s.variant == "groups"), "shared": s.shared, "seed": seed}
    return lasso_structures.structure_row("", 1, kind, peers, *s[:3], rho=_rho(s), **recipe)


def _for_structures(s):
    """Whole groups; and without a penalty, rows enough that the optimum is not an exact fit."""
    s = _double(s)._replace(p=-(-s.p // 3) * 3)
    return s._replace(n=max(s.n, 8 if s.variant == "groups" else 2 * s.p + 4))


def _structured_cost(s):
    """With the search for each peer's effort."""
    return lasso_cost(s, 3) + 3 * descents(s._replace(count=min(s.count, 20)), 20_000)


def _sparse(s, _):
    """About ten entries in each column."""
    fraction = float(s.variant.split()[-1])
    return sparse.sparse_row("", 1, fraction, *s[:3], min(10 / s.n, 0.1), _sparsity(s))


def _for_sparse(s):
    return one_design(_easy(s))._replace(n=max(s.n, 100), p=max(s.p, 20) * 5, order="C")


def _glm(s, _, loss=None):
    return glm.glm_row(loss or s.variant, *s[:3], 1, s.shared)


def _shape(s):
    return {"count": s.count, "n": s.n, "p": s.p, "shared": s.shared, "rho": _rho(s)}


def _sizes(s):
    return np.arange(1, min(_sparsity(s) + 1, s.p) + 1)


def _omp(s, seed):
    return subsets.omp_row("", 1, _sparsity(s), seed=seed, **_shape(s))


def _forward_sizes(s):
    """leaps goes on to every column."""
    return np.arange(1, s.p + 1) if s.p <= min(s.n // 2, 30) else _sizes(s)


def _forward(s, seed):
    size = len(_forward_sizes(s))
    peers = ["NumPy", *["leaps"] * (1 < size == s.p and s.n * s.p * min(s.count, 300) < 10**6)]
    rows = [subsets.forward_row("", peer, 1, size, seed=seed, **_shape(s)) for peer in peers]
    contenders = {name: call for row in rows for name, call in row.contenders.items()}
    fewer = {name: count for row in rows for name, count in row.fewer.items()}
    return replace(rows[0], contenders=contenders, fewer=fewer)


def _concave(s, seed):
    row = lasso.mcp_row(*s[:3], 0.1, rho=0.3, seed=seed)

    def compiled(data):
        row.contenders["skglm"](data)()
        return row.contenders["skglm"](data)

    return replace(row, contenders=row.contenders | {"skglm": compiled})


def _greedy_cost(s):
    gram = s.designs * s.p * s.p * (5 + 0.05 * s.n) + 2000 * min(s.count, 12) * s.n * s.p / 50
    return gram + descents(s, _sparsity(s) * 20) + 2000 * s.count


def _best_subset(s, seed):
    return subsets.best_subset_row("", 1, len(_sizes(s)), seed=seed, **_shape(s))


def _searchable(s):
    return _rows(8, 2)(s._replace(p=min(max(s.p, 2), 20 + s.p % 15)))


def _search_cost(s):
    return s.count * (5e5 + 20 * s.n * s.p * s.p + 50 * np.exp(0.4 * s.p))


def _basis_pursuit(s, _):
    return subsets.basis_pursuit_row("SPAMS", 1, *s[:3], _sparsity(s), s.shared)


def _wide(s):
    return _easy(s)._replace(n=max(s.n, 4), p=max(s.p, 2 * s.n, 8))


def _basis_pursuit_cost(s):
    """The check solves three linear programs."""
    return 2 * lasso_cost(s) + 1000 * s.n * s.p * min(s.count, 3)


def _estimator(name, **parameters):
    return _ordered(lambda s, _: estimators.estimator_row(name, s.n, s.p, s.count, **parameters))


def _logistic(s, seed):
    penalty = {"l1_ratio": 1, **estimators.LIBLINEAR} if s.variant == "L1" else {}
    return _estimator("LogisticRegression", **penalty)(s, seed)


def _strict_cost(solves):
    """The reference is scikit-learn at a strict tolerance."""
    return lambda s: solves * (1e6 + 150 * s.n * s.p)


def _labelled(s):
    return _easy(one_target(s))._replace(n=max(s.n, 40))


def _in_loop(build, loop, argument=None):
    """`argument(shape)` is the loop's last."""
    last = (lambda s: (argument(s),)) if argument else (lambda s: ())
    return interfaces.through(build, lambda s, data: loop(*data, *last(s)))


_whole = partial(Family, single_calls=False)
_tall, _some = _rows(100, 20, _easy), _rows(8)

FAMILIES = {
    "pgd, other losses": Family(_ordered(_pgd_with_loss), _pgd_cost, _rows(20), variants=_LOSSES),
    "pgd, other penalties": Family(
        _ordered(_pgd_with_penalty), _pgd_cost, _in_pairs, variants=(*_STEPS,)
    ),
    "lasso, other losses": Family(
        _ordered(_lasso_with_loss), _lasso_with_loss_cost, _rows(20), variants=_LOSSES
    ),
    "lasso, MCP": Family(
        _ordered(_concave),
        lambda s: 5 * lasso_cost(s),
        lambda s: own(_rows(8, narrow=_easy)(s)),
    ),
    "lasso, structured": Family(
        _ordered(_structured), _structured_cost, _for_structures, variants=(*_STRUCTURES,)
    ),
    "lasso, sparse X": Family(
        _sparse,
        lambda s: s.count * (1e5 + 100 * s.p + 5 * s.n),
        _for_sparse,
        variants=("fraction 0.1", "fraction 0.01"),
    ),
    "glm": Family(_ordered(_glm), _newton_cost, _tall, variants=_LOSSES[:2]),
    "ols with errors": Family(
        _ordered(lambda s, _: glm.errors_row(*s[:3], 1, s.shared)),
        lambda s: products(s, 3) + 5 * min(s.count, 12) * s.n * s.p * (2 + s.p / 50),
        _rows(4, 2, _easy),
    ),
    "omp": Family(_ordered(_omp), _greedy_cost, _some),
    "forward_stepwise": Family(_ordered(_forward), _greedy_cost, _some),
    "best_subset": Family(_ordered(_best_subset), _search_cost, _searchable),
    "basis_pursuit": Family(_ordered(_basis_pursuit), _basis_pursuit_cost, _wide),
    "gd_condition, momentum": Family(
        lambda s, _: iterations.condition_row(s.count, s.p, s.n, 1),
        elements(30),
        lambda s: plain(_double(s)),
    ),
    "gradient_descent, momentum": Family(
        formulas.heavy_ball_row, lambda s: svd(s) + 8 * descents(s, 100) + products(s, 300), _easy
    ),
    "conjugate_gradient": Family(
        formulas.conjugate_gradient_row, partial(products, weight=15), _easy
    ),
    "kernels.pgd, logistic": _whole(
        _in_loop(
            partial(_pgd, loss="logistic"), interfaces.logistic_pgd_loop, lambda s: proximal.STEPS
        ),
        _pgd_cost,
        _stacked(_rows(20)),
    ),
    "kernels.lasso, logistic": _whole(
        _in_loop(
            partial(_lasso_with_loss, loss="logistic"),
            lambda *data: SimpleNamespace(coef=interfaces.logistic_lasso_loop(*data)),
        ),
        _lasso_with_loss_cost,
        _stacked(_rows(20)),
    ),
    "kernels.glm": _whole(
        _in_loop(partial(_glm, loss="logistic"), interfaces.glm_loop), _newton_cost, _stacked(_tall)
    ),
    "kernels.conjugate_gradient": _whole(
        _in_loop(
            formulas.conjugate_gradient_row,
            interfaces.conjugate_gradient_loop,
            formulas.krylov_steps,
        ),
        partial(products, weight=15),
        _stacked(_easy),
    ),
    "kernels.omp": _whole(
        _in_loop(_omp, interfaces.omp_loop, _sparsity), _greedy_cost, _stacked(_some)
    ),
    "kernels.forward_stepwise": _whole(
        _in_loop(_forward, interfaces.forward_stepwise_loop, _forward_sizes),
        _greedy_cost,
        _stacked(_some),
    ),
    "kernels.best_subset": _whole(
        _in_loop(_best_subset, interfaces.best_subset_loop, _sizes),
        _search_cost,
        _stacked(_searchable),
    ),
    "kernels.basis_pursuit": _whole(
        _in_loop(_basis_pursuit, interfaces.basis_pursuit_loop),
        _basis_pursuit_cost,
        _stacked(_wide),
    ),
    "LinearRegression": _whole(
        _estimator("LinearRegression"), lambda s: 3 * svd(s), lambda s: one_design(_easy(s))
    ),
    "OrthogonalMatchingPursuit": _whole(
        _estimator("OrthogonalMatchingPursuit"),
        lambda s: _greedy_cost(s) + 3e5 * s.count + s.p**3 * s.count / 50,
        lambda s: one_design(_rows(8, 1, _easy)(s)),
    ),
    "ElasticNetCV": _whole(_estimator("ElasticNetCV"), _strict_cost(10), _labelled),
    "LogisticRegression": _whole(_logistic, _strict_cost(1), _labelled, variants=("L2", "L1")),
    "LogisticRegressionCV": _whole(
        _estimator("LogisticRegressionCV", **estimators.LOG_LOSS), _strict_cost(20), _labelled
    ),
    "PoissonRegressor": _whole(_estimator("PoissonRegressor"), _strict_cost(1), _labelled),
}
