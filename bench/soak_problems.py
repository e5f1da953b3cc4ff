"""Random batches of regression problems, as awkward as real data gets."""

from dataclasses import dataclass

import numpy as np

from .soak_checks import UnitForm

FUNCTIONS = ("lasso", "ridge", "ols")
#: For each dtype, the decades spanned by: the data's scale, the columns' units, offsets, and κ.
DECADES = {np.float64: (100, 8, 8, 14), np.float32: (10, 3, 3, 6)}
#: (share of the batches, most rows, most columns)
SIZES = ((0.35, 24, 8), (0.3, 64, 24), (0.15, 400, 100), (0.2, 120, 300))


@dataclass(frozen=True)
class Batch:
    function: str
    #: How X was drawn.
    kind: str
    #: Keywords for the function. Every array has two batch axes.
    arguments: dict

    def __str__(self):
        shown = {name: getattr(value, "shape", value) for name, value in self.arguments.items()}
        return f"{self.function} on {self.kind} {self.arguments['X'].dtype} data, {shown}"


def _gaussian(rng, X, decades):
    return X


def _correlated(rng, X, decades):
    return X + 10 ** rng.uniform(0, 1.5) * rng.standard_normal((*X.shape[:-1], 1))


def _tied(rng, X, decades):
    return (np.sign(X), np.round(X), 1.0 * (X > 1))[rng.integers(3)]


def _one_hot(rng, X, decades):
    return 1.0 * (X.max(-1, keepdims=True) == X)


def _duplicated(rng, X, decades):
    p = X.shape[-1]
    return X[..., rng.integers(p, size=p)] * rng.choice([1, 1, -1, 2], p)


def _constant_columns(rng, X, decades):
    p = X.shape[-1]
    return np.where(rng.random(p) < 0.3, rng.choice([0, 0.1, 1], p), X)


def _low_rank(rng, X, decades):
    rank = rng.integers(1, min(X.shape[-2:]) + 1)
    return np.round(3 * X[..., :rank]) @ rng.integers(-3, 4, (rank, X.shape[-1]))


def _ill_conditioned(rng, X, decades):
    p = X.shape[-1]
    rotation = np.linalg.qr(rng.standard_normal((p, p))).Q
    return X * np.logspace(0, -rng.uniform(1, decades), p) @ rotation


KINDS = {
    "gaussian": _gaussian,
    "correlated": _correlated,
    "tied": _tied,
    "one-hot": _one_hot,
    "duplicated": _duplicated,
    "partly constant": _constant_columns,
    "low-rank": _low_rank,
    "ill-conditioned": _ill_conditioned,
}


def draw(seed, number, most=400):
    """Batch `number` of a run, with at most `most` instances."""
    rng = np.random.default_rng([seed, number])
    function, kind = FUNCTIONS[number % 3], str(rng.choice(list(KINDS)))
    dtype = np.float32 if rng.random() < 0.3 else np.float64
    _, *largest = SIZES[rng.choice(len(SIZES), p=[size[0] for size in SIZES])]
    n, p = (int(rng.integers(1, size + 1)) for size in largest)
    count = int(np.clip(6e6 / ((n + p) * p * (p + 30) / 8 + 1000), 2, most))
    count = int(rng.integers(1, min(count, 9) + 1)) if rng.random() < 0.1 else count
    groups = int(count ** rng.random())
    shape = (groups, count // groups)

    arguments = _data(rng, kind, dtype, shape, n, p)
    if rng.random() < 0.4:
        arguments["intercept"] = True
    if function != "ols" and rng.random() < 0.3:
        arguments["standardize"] = True
    if rng.random() < 0.35:
        _add_weights(rng, arguments, shape, n)
    if function == "ridge" or (function == "lasso" and rng.random() < 0.3):
        _add_l2(rng, arguments, shape)
    if function == "lasso":
        _add_lasso_options(rng, arguments, shape, p)
    if rng.random() < 0.1:
        spoilt = arguments[rng.choice(["X", "y"])]
        spoilt.flat[rng.integers(spoilt.size)] = rng.choice([np.nan, np.inf])
    return Batch(function, kind, arguments)


def _some_axes(rng, shape):
    """The batch shape of an argument: its own for each instance, shared, or shared in part."""
    return (shape, shape, (1, 1), (shape[0], 1), (1, shape[1]))[rng.integers(5)]


def _data(rng, kind, dtype, shape, n, p):
    scale, units, offset, condition = DECADES[dtype]
    X = KINDS[kind](rng, rng.standard_normal((*_some_axes(rng, shape), n, p)), condition)
    truth = rng.standard_normal((*shape, p)) * (rng.random((*shape, p)) < rng.random())
    noise = rng.choice([0, 1e-6, 0.1, 1, 10]) * rng.standard_normal((*shape, n))
    y = (X @ truth[..., None])[..., 0] + noise
    if rng.random() < 0.25:
        y = np.round(y)
    if rng.random() < 0.2:
        X = X + np.round(10 ** rng.uniform(0, offset) * rng.random(p))
    if rng.random() < 0.2:
        y = y + np.round(10 ** rng.uniform(0, offset))
    # Powers of two keep ties and dependence exact; other factors blur them by a rounding.
    snap = np.round if rng.random() < 0.7 else np.asarray
    if rng.random() < 0.25:
        X = X * 2 ** snap(np.log2(10) * rng.uniform(0, units) * rng.uniform(-0.5, 0.5, p))
    if rng.random() < 0.5:
        X, y = (a * 2 ** snap(np.log2(10) * rng.uniform(-scale, scale)) for a in (X, y))
    X = X.astype(dtype, order="C")
    return {"X": X.mT.copy().mT if rng.random() < 0.2 else X, "y": y.astype(dtype)}


def _add_weights(rng, arguments, shape, n):
    size = (*_some_axes(rng, shape), n)
    counts, present = rng.poisson(1, size), rng.random(size) < 0.8
    weights = (counts, present, 10 ** rng.uniform(-3, 3, size))[rng.integers(3)]
    arguments["weights"] = weights * rng.choice([1, 1, 1e-6, 1e6])
    if rng.random() < 0.5:
        arguments["y"] = np.where(weights > 0, arguments["y"], np.nan)


def _typical(values):
    usable = values[values > 0]
    return np.median(usable) if usable.size else 1.0


def _add_l2(rng, arguments, shape):
    form, size = UnitForm(**arguments), _some_axes(rng, shape)
    least = rng.choice([-2, -6, -20])
    ratio = 10 ** rng.uniform(least, 3, size) * (rng.random(size) > 0.05)
    arguments["l2"] = ratio / _typical(form.share) ** 2


def _add_lasso_options(rng, arguments, shape, p):
    form = UnitForm(**arguments)
    top = (abs(form.correlations(form.b)) / form.share).max(-1) * form.length
    least = rng.choice([-1, -2, -4, -9])
    ratio = np.where(rng.random(shape) < 0.1, rng.choice([0, 0.5, 1, 2], shape), np.nan)
    ratio = np.where(np.isnan(ratio), 10 ** rng.uniform(least, 0, shape), ratio)
    arguments["l1"] = top * ratio if rng.random() < 0.8 else _typical(top) * ratio[:1, :1]
    if rng.random() < 0.25:
        arguments["positive"] = True
    if rng.random() < 0.25:
        arguments["penalty_factor"] = rng.choice([0, 0.01, 1, 1, 3], (*_some_axes(rng, shape), p))
    if rng.random() < 0.25:
        start = rng.standard_normal((*shape, p)) * (rng.random((*shape, p)) < rng.random())
        arguments["w0"] = 10 ** rng.uniform(-3, 7) * start * form.length[..., None] / form.norms
    if rng.random() < 0.1:
        arguments["tol"] = float(rng.choice([1e-2, 1e-4, 1e-12]))
    if rng.random() < 0.05:
        arguments["max_iter"] = int(rng.integers(1, 10))
