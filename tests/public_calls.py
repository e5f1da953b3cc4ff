"""One valid call of every public function, for tests that hold for them all."""

from dataclasses import dataclass, field, fields

import numpy as np
from numpy.testing import assert_allclose

import fastreg as fr

SIZES = {"n": 14, "p": 5, "t": 6, "H": 28, "W": 26}


@dataclass(frozen=True)
class Call:
    name: str
    #: The core axes of each data argument, a letter each.
    axes: dict
    options: dict = field(default_factory=dict)
    #: What a missing cell means: an absent "row", a "cell" to fill in, or nothing.
    missing: str | None = None

    def data(self, *batch, **sizes):
        """Whole numbers from 0 to 9, which every dtype can hold."""
        rng, sizes = np.random.default_rng(0), SIZES | sizes
        shapes = {name: (*batch, *map(sizes.get, axes)) for name, axes in self.axes.items()}
        data = {name: rng.integers(0, 10, shape) * 1.0 for name, shape in shapes.items()}
        if "image" in data:
            data["image"] = data["image"] // 8 + 8 * (np.arange(sizes["W"]) // 3 % 2)
        if self.name == "basis_pursuit":  # which needs an exact fit
            data["y"] = data["X"][..., 0].copy()
        return data

    def __call__(self, data, **options):
        """The result's arrays by name."""
        result = getattr(fr, self.name)(**self.options | data | options)
        if not isinstance(result, fr.Result):
            return {"values": result}
        return {field.name: getattr(result, field.name) for field in fields(result)}


XY, SPECTRUM = {"X": "np", "y": "n"}, {"s": "p", "signal": "p"}
DESCENT = {"steps": [1, 30], "step_size": 0.01}
CALLS = [
    Call("gd_filter", {"s": "p"}, DESCENT),
    Call("gd_condition", {"s": "p"}, DESCENT),
    Call("ridge_filter", {"s": "p"}, {"l2": 0.5}),
    Call("soft_threshold", {"x": ""}, {"threshold": 0.5}),
    Call("lipschitz", {"X": "np"}, {"l2": 0.5}),
    Call("pgd", XY, {"l1": 2.0, "steps": [1, 30]}, "row"),
    Call("lasso", XY, {"l1": 2.0}, "row"),
    Call("l1_max", XY, {"l2": 0.5}, "row"),
    Call("lasso_path", XY, {"n_l1s": 4}, "row"),
    Call("lasso_cv", XY, {"n_l1s": 4, "folds": 3}, "row"),
    Call("stability_selection", XY, {"l1s": [2.0, 20.0], "n_resamples": 6}, "row"),
    Call("omp", XY, {"sizes": [0, 1, 3]}, "row"),
    Call("forward_stepwise", XY, {"sizes": 3}, "row"),
    Call("best_subset", XY, {"sizes": [2, 3]}, "row"),
    Call("basis_pursuit", XY, {}, "row"),
    Call("glm", XY, {"loss": "poisson", "errors": "robust"}, "row"),
    Call("ols", XY, {}, "row"),
    Call("ridge", XY, {"l2": 0.5}, "row"),
    Call("ridge_cv", XY, {"l2s": [0.0, 50.0]}, "row"),
    Call("gradient_descent", XY, {"steps": [1, 30]}),
    Call("conjugate_gradient", XY, {"steps": [1, 30]}),
    Call("early_stop", XY, {}, "row"),
    Call("gd_risk", SPECTRUM, {"noise": 0.5, **DESCENT}),
    Call("ridge_risk", SPECTRUM, {"noise": 0.5, "l2s": [0.5, 50.0]}),
    Call("cond", {"A": "np"}),
    Call("norm", {"x": "p"}),
    Call("svt", {"A": "np"}, {"threshold": 2.0}),
    Call("complete", {"M": "np"}, {"penalty": 2.0}, "cell"),
    Call("robust_pca", {"M": "np"}, {"sparse_weight": 0.4}, "cell"),
    Call("separate_background", {"frames": "tnp"}, {}, "cell"),
    Call("tilt", {"image": "HW"}, {"window": (4, 3, 20, 20)}, "cell"),
]


def assert_same(result, expected, tolerance=0.0):
    assert result.keys() == expected.keys()
    for name, array in expected.items():
        assert_allclose(result[name], array, tolerance, tolerance, err_msg=name, strict=True)
