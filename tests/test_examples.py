import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run an example small, check that it saved a picture, and return its variables."""

    def run(name):
        plt.switch_backend("Agg")
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, "--small"])
        variables = runpy.run_path(EXAMPLES / f"{name}.py", run_name="__main__")
        assert plt.imread(f"{name}.png")[..., :3].std() > 0.05
        return variables

    yield run
    plt.close("all")


def test_every_example_has_a_test():
    assert all(f"test_{path.stem}" in globals() for path in EXAMPLES.glob("*.py"))


def test_phase_transition(run):
    found = run("phase_transition")
    shares, (undersampling, sparsity) = found["shares"], found["theory"]()

    def boundary(x):
        return np.interp(x, undersampling[::-1], sparsity[::-1])

    np.testing.assert_allclose(boundary([0.2, 0.5, 0.7]), [0.243, 0.386, 0.499], atol=1e-3)
    margin = shares[:, None] - boundary(shares)
    by_norm, by_omp = found["recovered"]
    assert by_norm[margin < -0.15].mean() > 0.9
    assert by_norm[margin > 0.15].mean() < 0.1
    assert by_omp[margin < -0.3].mean() > 0.8 > 0.1 > by_omp[margin > 0.3].mean()
    assert not found["unconverged"]


def test_early_stopping_study(run):
    *regularised, least_squares = (
        np.median(e) for e in run("early_stopping_study")["errors"].values()
    )
    assert max(regularised) < 1.5 * min(regularised) < least_squares


def test_deblurring(run):
    found = run("deblurring")
    plain, *faster = found["fits"].values()
    assert max(found["errors"].values()) < 0.9 * found["error"](found["blurred"])
    assert all(2 * fit.steps < plain.steps for fit in faster)


def test_subset_study(run):
    errors = run("subset_study")["errors"]
    lasso, subset, relaxed = (errors[name] for name in ("lasso", "best subset", "relaxed lasso"))
    assert lasso[:3].mean() < subset[:3].mean() and subset[-2:].mean() < lasso[-2:].mean()
    assert (relaxed < np.minimum(lasso, subset) + 0.01).all()


def test_pixel_maps(run):
    found = run("pixel_maps")
    assert found["maps"].min() == 0
    assert (found["maps"] - found["truth"]).std() < 0.05
    significant, truth = found["found"], found["truth"]
    assert significant[truth > 0.3].mean() > 0.9
    assert 0.5 < significant[truth == 0].mean() / found["LEVEL"] < 2


def test_permutation_test(run):
    found = run("permutation_test")
    assert found["p_value"] == 1 / (1 + found["PERMUTATIONS"]) and found["fit"].converged.all()
    share = found["malignant"].mean()  # by chance, nothing beats predicting the base rate by much
    base_rate = -2 * (share * np.log(share) + (1 - share) * np.log(1 - share))
    assert np.median(found["deviance"][1:]) == pytest.approx(base_rate, rel=0.05)


def test_stability_selection(run):
    found = run("stability_selection")
    stable, real = found["chosen"]["stability"], found["real"]
    assert stable[real].all()
    assert stable[~real].sum() <= 1 < 10 < found["chosen"]["cross-validation"][~real].sum()


def test_low_rank(run):
    found = run("low_rank")
    assert (found["clip"].mask == found["ball"]).mean() > 0.99
    assert (found["filled"] - found["table"]).std() < 0.05 * found["table"].std()
    # The patch's axes must be those of the checkerboard.
    axes = np.array([[0.94, 0.34], [-0.17, 0.99]]) @ found["texture"].transform[:2, :2]
    assert np.sort(abs(axes), axis=None)[1] < 0.03
