"""Random shapes of problem, and a row's problem as a single call or with a partly broadcast X."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import NamedTuple

import numpy as np

from .rows import OURS, Row, in_order

# Rough nanoseconds for one call of a peer, and the elements of a problem's data.
_BUDGET, _MOST_ELEMENTS = 2e8, 8e6
# Sizes tried for one batch size before it is drawn again, so that large batches are not rare.
_TRIES = 300


class Shape(NamedTuple):
    count: int
    n: int
    p: int
    #: How many different X the batch holds.
    designs: int
    dtype: type
    order: str
    hard: bool
    #: The loss, the penalty or the like, where a family has several.
    variant: str = ""

    @property
    def shared(self):
        return self.designs == 1

    @property
    def recipe(self):
        """Options for `rows.regression`."""
        return {"dtype": self.dtype, "order": self.order, "rho": 0.99 if self.hard else 0.3}

    def __str__(self):
        sharing = "shared X" if self.shared else f"{self.designs} different X"
        parts = [
            self.variant,
            f"{self.count:,} × ({self.n:,}×{self.p:,})",
            sharing * (self.designs < self.count),
            "float32" * (self.dtype == np.float32),
            "Fortran order" * (self.order == "F"),
            "ill-conditioned" * self.hard,
        ]
        return ", ".join(filter(None, parts))


@dataclass(frozen=True)
class Family:
    """One function through one interface."""

    #: build(shape, seed) is the row for an own or a shared X.
    build: Callable[[Shape, int], Row]
    #: Rough nanoseconds that the peers take.
    cost: Callable[[Shape], float]
    #: Narrows a drawn shape to those that the function has.
    narrow: Callable[[Shape], Shape] = lambda shape: shape
    #: Whether a batch of one is passed to fastreg without its batch axis.
    single_calls: bool = True
    variants: tuple[str, ...] = ()

    def draw(self, rng):
        """A quarter are single problems. The kind is drawn once, so the budget favours none."""
        single, sharing = rng.random() < 0.25, rng.integers(3)
        kind = (
            rng.choice([np.float64, np.float32]),
            "CF"[rng.integers(2)],
            bool(rng.integers(2)),
        )
        variant = str(rng.choice(self.variants)) if self.variants else ""
        for attempt in itertools.count():
            drawn, n, p = (round(x) for x in np.exp(rng.uniform(*np.log(_RANGES).T)))
            if attempt % _TRIES == 0:
                count = 1 if single else drawn
            designs = (count, 1, min(round(count ** rng.uniform(0.1, 0.5)), 30))[sharing]
            shape = self.narrow(Shape(count - count % designs, n, p, designs, *kind, variant))
            elements = shape.designs * shape.n * shape.p + shape.count * (shape.n + shape.p)
            if elements <= _MOST_ELEMENTS and self.cost(shape) <= _BUDGET:
                return shape

    def row(self, shape):
        if 1 < shape.designs < shape.count:
            group = shape._replace(count=shape.count // shape.designs, designs=1)
            return _broadcast([self.build(group, k) for k in range(shape.designs)], shape.order)
        row = self.build(shape, 0)
        return _single(row) if shape.count == 1 and self.single_calls else row


_RANGES = (2, 1e6), (2, 1e5), (1, 2000)


def _indexed(answer, index):
    if callable(answer):  # it fetches the answer from R, which holds only the last
        return answer
    if is_dataclass(answer):
        return replace(answer, **{f.name: getattr(answer, f.name)[index] for f in fields(answer)})
    if isinstance(answer, tuple):
        return tuple(_indexed(part, index) for part in answer)
    return answer[index]


def _single(row):
    def alone(data):
        if isinstance(data, tuple):
            return tuple(map(alone, data))
        return data[0] if isinstance(data, np.ndarray) and len(data) == 1 else data

    def check(data, answer, contender):
        row.check(data, _indexed(answer, None) if contender == OURS else answer, contender)

    ours = {OURS: lambda data: row.contenders[OURS](alone(data))}
    return replace(row, contenders=row.contenders | ours, check=check)


def _broadcast(rows, order):
    """Rows with a shared X each. fastreg takes all in one call, and a peer takes each in turn."""
    row = rows[0]

    def ours(groups):
        X, *rest = zip(*groups, strict=True)
        rest = [
            np.stack([np.atleast_1d(a) for a in parts]) if hasattr(parts[0], "shape") else None
            for parts in rest
        ]
        return row.contenders[OURS]((in_order(np.stack(X), order)[:, None], *rest))

    def in_turn(name):
        def prepare(groups):
            calls = [row.contenders[name](data) for data in groups]
            return lambda: [call() for call in calls]

        return prepare

    return replace(
        row,
        make=lambda: [each.make() for each in rows],
        contenders={name: in_turn(name) for name in row.contenders} | {OURS: ours},
        check=lambda groups, answer, name: row.check(groups[-1], _indexed(answer, -1), name),
        count=row.count * len(rows),
        fewer={name: size * len(rows) for name, size in (row.fewer or {}).items()},
    )
