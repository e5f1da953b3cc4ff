"""Groups, bounds and totals in the lasso family."""

import cvxpy as cp
import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from bench.soak_structures import draw, faults_of
from fastreg import kernels
from fastreg._solvers.lasso.routes import PATHS
from fastreg.penalties import MCP, Group

P = 12
LABELS = list("abacbdddeadd")
STRUCTURES = {
    "groups": {"penalty": Group(LABELS)},
    "sparse groups": {"penalty": Group(LABELS, 0.4), "positive": True},
    "bounds": {
        "bounds": (np.r_[0.2, -0.3, -np.inf, np.full(P - 3, -0.5)], np.r_[1, -0.3, np.ones(P - 2)])
    },
    "sum to 0": {"total": 0},
    "sum to 1": {"total": 1, "bounds": (-0.4, 0.6)},
    "simplex": {"total": 1, "positive": True},
}
each_structure = pytest.mark.parametrize("options", STRUCTURES.values(), ids=STRUCTURES)


@pytest.fixture
def data(rng):
    X = (rng.standard_normal((60, P)) + rng.standard_normal((60, 1))) * rng.uniform(0.3, 3, P)
    return X, 2 + X[:, :4] @ [1, -1, 0.5, -0.5] + rng.standard_normal(60)


def objectives(fit, X, y, l1, logistic=False, l2=0, penalty=None, positive=False, **limits):
    """Of a fit with an intercept and standardised columns, and of a convex solver's."""
    w, intercept = cp.Variable(X.shape[1]), cp.Variable()
    eta, scaled = intercept + X @ w, cp.multiply(X.std(0), w)
    loss = (
        cp.sum(cp.logistic(eta) - cp.multiply(y, eta)) if logistic else cp.sum_squares(eta - y) / 2
    )
    term = cp.norm1(scaled)
    if penalty:
        groups = np.split(penalty.members, penalty.starts[1:-1])
        norms = sum(np.sqrt(len(group)) * cp.norm2(scaled[group]) for group in groups)
        term = penalty.l1_share * term + (1 - penalty.l1_share) * norms
    low, high = (np.broadcast_to(side, w.size) for side in limits.get("bounds", (-1e3, 1e3)))
    rules = [w >= low.clip(0 if positive else -1e3), w <= high]
    rules += [cp.sum(w) == limits["total"]] if "total" in limits else []
    problem = cp.Problem(cp.Minimize(loss + l1 * term + l2 * cp.sum_squares(scaled) / 2), rules)
    least = problem.solve(cp.CLARABEL)
    w.value, intercept.value = fit.coef.astype(float), float(fit.intercept)
    assert (
        max(np.max(rule.violation()) for rule in rules)
        <= P * np.finfo(fit.coef.dtype).eps * abs(fit.coef).sum()
    )
    return problem.objective.value, least


TABLE = {"intercept": True, "standardize": True}


@each_structure
@pytest.mark.parametrize("route", ["gram", "working_set"])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (3, 0), (20, 5)])
def test_the_optimum_is_a_convex_solvers(options, route, l1, l2, data):
    X, y = data
    X[:, 6], X[:, 8] = X[:, 5], 7.0  # a singular group, and a constant column
    with PATHS.forcing(route):
        fit = fr.lasso(X, y, l1, l2=l2, **TABLE, **options)
    assert_allclose(*objectives(fit, X, y, l1, l2=l2, **options), rtol=1e-7)
    assert fit.gap <= 1e-8


@each_structure
def test_the_logistic_loss(options, data):
    X, y = data[0], 1.0 * (data[1] > 2)
    fit = fr.lasso(X, y, 1, loss="logistic", **TABLE, **options)
    assert_allclose(*objectives(fit, X, y, 1, logistic=True, **options), rtol=1e-7)


@each_structure
@pytest.mark.parametrize("max_iter", [1, 3, 8])
@pytest.mark.filterwarnings("ignore::fastreg.SolverWarning")
def test_a_fit_that_is_cut_short_is_feasible_and_has_a_true_gap(options, max_iter, data):
    fit = fr.lasso(*data, 5, max_iter=max_iter, **TABLE, **options)
    found, least = objectives(fit, *data, 5, **options)
    assert found - least <= (fit.gap + 1e-7) * found
    assert fit.n_iter <= max_iter


@pytest.mark.filterwarnings("ignore::fastreg.SolverWarning")
def test_random_problems_meet_the_optimality_conditions():
    for number in range(300):
        arguments = draw(0, number, ["squared"])
        assert not faults_of(arguments, fr.lasso(**arguments)), number


@pytest.mark.parametrize("name", ["groups", "bounds", "sum to 1"])
def test_supports_too_large_to_factor(name, rng):
    X, y, p = rng.standard_normal((20, 1100)), rng.standard_normal(20), 1100
    options = {
        "groups": {"penalty": Group(np.arange(p) % 3)},
        "bounds": {"bounds": (1e-4, 2e-3)},
        "sum to 1": {"bounds": (1e-4, 2e-3), "total": 1},
    }[name]
    arguments = {"X": X, "y": y, "l1": 0.5, "l2": 1.0, "loss": "squared", **options}
    assert not faults_of(arguments, fit := fr.lasso(**arguments))
    assert np.count_nonzero(fit.coef) > 1024


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("options", [STRUCTURES["groups"], STRUCTURES["sparse groups"] | TABLE])
def test_groups_in_lanes_match_those_solved_alone(shared, options, rng):
    X = rng.standard_normal((60, P) if shared else (21, 60, P)) * rng.uniform(0.8, 1.2, P)
    X[..., 6], y = 0, X[..., 0] - X[..., 3] + rng.standard_normal((21, 60))
    problem, l2 = (X, y, rng.uniform(3, 30, 21)), rng.choice([0, 5], 21)
    with PATHS.forcing("gram"):
        alone = fr.lasso(*problem, l2=l2, **options)
    fit = fr.lasso(*problem, l2=l2, **options)
    assert (fit.n_iter != alone.n_iter).mean() > 0.5 and (fit.gap <= 1e-8).all()
    assert_array_equal(fit.coef != 0, alone.coef != 0)
    assert_allclose(np.c_[fit.coef, fit.intercept], np.c_[alone.coef, alone.intercept], atol=1e-7)
    y[3, 0] = np.nan
    with pytest.warns(fr.SolverWarning, match="1 of 21"):
        spoilt = fr.lasso(*problem, l2=l2, **options)
    assert_array_equal(np.delete(spoilt.coef, 3, 0), np.delete(fit.coef, 3, 0))


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_the_simplex_in_lanes_matches_fits_solved_alone(shared, intercept, rng):
    X = rng.random((60, P) if shared else (21, 60, P)) * rng.uniform(0.5, 2, P)
    y = 3 * np.matvec(X, rng.dirichlet(np.full(P, 0.3), 21)) + 0.1 * rng.standard_normal((21, 60))
    if not shared:
        X[4, :, 2] = 0  # it can take up the total, which the lanes leave to the general solver
    options = {"l2": rng.choice([0, 2], 21), "total": 3, "positive": True, "intercept": intercept}
    options["penalty_factor"] = rng.uniform(0.5, 2, P)
    problem = X, y, rng.choice([0, 1], 21)
    with PATHS.forcing("gram"):
        alone = fr.lasso(*problem, **options)
    fit = fr.lasso(*problem, **options)
    assert (fit.gap != alone.gap).mean() > 0.8 and (fit.gap <= 1e-8).all()
    assert_allclose(np.c_[fit.coef, fit.intercept], np.c_[alone.coef, alone.intercept], atol=1e-10)
    assert_allclose(fit.coef.sum(1), 3, rtol=1e-14)


def test_many_small_bounds_fill_the_total_from_the_cheapest(rng):
    X, y, factors = (
        rng.standard_normal((10, 300)),
        rng.standard_normal(10),
        rng.permutation(300) + 1,
    )
    options = {"bounds": (0, 0.01), "total": 1.005, "penalty_factor": factors}
    path = fr.lasso_path(X, y, n_l1s=2, min_ratio=0.9, **options)
    assert_allclose(path.coef[0], (1.015 - factors / 100).clip(0, 0.01), atol=1e-12)
    assert abs(path.coef[1] - path.coef[0]).max() > 1e-6


def test_labels_by_name_are_not_taken_for_a_list():
    with pytest.raises(TypeError, match="a list with one label for each column"):
        Group({"a": 0, "b": 0})


def test_groups_of_one_and_wide_bounds_give_the_lasso(data):
    plain = fr.lasso(*data, [1, 10, 50]).coef
    for options in (
        {"penalty": Group(range(P))},
        {"bounds": (-1e30, None)},
        {"penalty": Group(LABELS, 1)},
    ):
        assert_allclose(fr.lasso(*data, [1, 10, 50], **options).coef, plain, atol=1e-7)


@each_structure
def test_the_fit_changes_just_below_l1_max(options, data):
    options = options | {"penalty_factor": np.r_[np.ones(P - 3), 2, 0, np.inf], **TABLE}
    top = fr.l1_max(*data, **options)
    far, at, below = fr.lasso(*data, top * np.array([100, 1, 0.99]), **options).coef
    assert_allclose(at, far, atol=1e-9)
    assert abs(below - at).max() > 1e-5 and at[-1] == below[-1] == 0


def test_l1_max_for_a_sum_of_zero_is_half_the_range_of_the_correlations(data):
    X, y = data
    assert_allclose(fr.l1_max(X, y, total=0), np.ptp(y @ X) / 2)
    assert fr.l1_max(X, y, total=1, positive=True) == 0


@each_structure
def test_a_path_holds_the_single_fits(options, data):
    path = fr.lasso_path(*data, n_l1s=8, **TABLE, **options)
    assert_allclose(path.coef, fr.lasso(*data, path.l1s, **TABLE, **options).coef, atol=1e-6)
    warm = fr.lasso(*data, path.l1s[3], w0=np.linspace(-2, 3, P), **TABLE, **options)
    assert_allclose(warm.coef, path.coef[3], atol=1e-6)


@pytest.mark.parametrize("name", ["groups", "sum to 1"])
def test_cross_validation_scores_fits_on_the_other_folds(name, data):
    (X, y), options, folds = data, STRUCTURES[name], np.arange(60) % 3
    fit, errors = fr.lasso_cv(X, y, n_l1s=6, folds=folds, **options), 0
    for held in folds == np.arange(3)[:, None]:
        part = fr.lasso(X[~held], y[~held], fit.l1s * 2 / 3, **options)
        errors += ((part.predict(X[held]) - y[held]) ** 2).sum(1)
    assert_allclose(fit.scores, errors / 60, rtol=1e-6)
    assert_allclose(fit.coef, fr.lasso(X, y, fit.l1, **options).coef, atol=1e-6)


def test_subsamples_keep_each_instances_constraints(data):
    high = np.where(np.eye(2, P), 0, np.inf)
    found = fr.stability_selection(*data, 1, bounds=(0, high), total=[2, 3], n_resamples=20)
    for i in range(2):
        alone = fr.stability_selection(*data, 1, bounds=(0, high[i]), total=2 + i, n_resamples=20)
        assert_array_equal(found.frequency[i], alone.frequency)
    grouped = fr.stability_selection(*data, 30, penalty=Group(LABELS), n_resamples=20).frequency
    assert found.frequency[0, 0] == 0 and grouped[0] == grouped[2] == grouped[9] > 0


def test_bounds_that_are_reached_hold_exactly(data):
    X, y = data
    fit = fr.lasso(X * 1e3 / 7, y, 0, bounds=(0.1, np.r_[0.1, np.full(P - 1, 0.7)]), **TABLE)
    assert fit.coef[0] == 0.1 and fit.coef.min() == 0.1 and (fit.coef == 0.1).sum() > 3
    assert_allclose(fr.lasso(X, y, 0, bounds=(0, 1 / P), total=1).coef, 1 / P, rtol=1e-14)


def test_the_portfolio_of_least_variance(data):
    X = data[0] - data[0].mean(0)
    weights = np.linalg.solve(X.T @ X, np.ones(P))
    assert_allclose(fr.lasso(X, np.zeros(60), 0, total=1).coef, weights / weights.sum())


def test_a_column_of_zeros_takes_up_the_rest_of_the_total(data):
    X = np.c_[data[0][:, :3], np.zeros(60)]
    fit = fr.lasso(X, X @ [0.2, 0, 0.3, 0], 0, positive=True, total=1)
    assert_allclose(fit.coef, [0.2, 0, 0.3, 0.5], atol=1e-12)


@pytest.mark.parametrize("function", [fr.lasso, fr.lasso_path, fr.lasso_cv, fr.stability_selection])
def test_a_total_out_of_reach_has_no_solution(function, data):
    l1 = () if function is fr.lasso_cv else ([1.0],)
    with pytest.warns(fr.SolverWarning, match="NO_SOLUTION.*bounds"):
        fit = function(*data, *l1, bounds=(0, 0.1), total=[1, 2])
    assert fit.status.ravel().tolist() == [fr.Status.CONVERGED, fr.Status.NO_SOLUTION]
    values = fit.frequency if function is fr.stability_selection else fit.coef
    assert np.isfinite(values[0]).all() and np.isnan(values[1]).all()


def test_bounds_give_separated_classes_an_optimum(data):
    X = data[0][:, :2]
    y, options = 1.0 * (X[:, 0] > X[:, 1]), {"loss": "logistic"}
    assert abs(fr.lasso(X, y, 0, bounds=(-5, 5), **options).coef).max() == 5
    assert fr.lasso(X, y, 0, bounds=(None, 1e3), **options).converged
    with pytest.warns(fr.SolverWarning, match="NO_SOLUTION"):
        assert not fr.lasso(X, y, 0, total=0, **options).converged
    assert fr.lasso(X * [1, -1], y, 0, total=0, **options).converged


def test_mcp_within_bounds_is_stationary(data):
    (X, y), bounds = data, STRUCTURES["bounds"]["bounds"]
    path = fr.lasso_path(X, y, n_l1s=5, min_ratio=0.05, penalty=MCP(), bounds=bounds)
    for l1, w in zip(path.l1s, path.coef, strict=True):
        slopes = (1 - abs(w) * (X * X).sum(0) / (3 * l1)).clip(0)
        assert_allclose(w, fr.lasso(X, y, l1, penalty_factor=slopes, bounds=bounds).coef, atol=1e-5)


@pytest.mark.parametrize("name", ["groups", "sum to 1"])
def test_float32(name, data):
    X, y = (part.astype(np.float32) for part in data)
    fit = fr.lasso(X, y, 3, **TABLE, **STRUCTURES[name])
    found, least = objectives(fit, X.astype(float), y.astype(float), 3, **STRUCTURES[name])
    assert fit.coef.dtype == np.float32 and found - least <= (fit.gap + 1e-7) * found < 1e-5 * found


def test_the_kernel(data):
    groups, work = Group(LABELS), kernels.lasso_workspace(60, P)

    @njit
    def both(X, y, coefs, work, groups):
        kernels.lasso(X, y, 3.0, coefs[0], work, penalty=groups)
        return kernels.lasso(X, y, 3.0, coefs[1], work, bounds=(-0.4, np.full(P, 0.6)), total=1)[0]

    coefs = np.zeros((2, P))
    assert both(*data, coefs, work, groups) == fr.Status.CONVERGED
    for coef, name in zip(coefs, ["groups", "sum to 1"], strict=True):
        assert_allclose(coef, fr.lasso(*data, 3, **STRUCTURES[name]).coef, atol=1e-9)
    assert (
        both(data[0][:, 1:].copy(), data[1], coefs[:, 1:].copy(), work, groups)
        == fr.Status.BAD_SHAPE
    )
    assert_allclose(kernels.l1_max(*data, work, penalty=groups), fr.l1_max(*data, penalty=groups))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": Group([0, 1])}, "one entry for each column"),
        ({"penalty": Group(LABELS), "total": 1}, "Group does not combine with bounds or total"),
        ({"bounds": (1, 0)}, "low ≤ high"),
        ({"bounds": (np.zeros(3), 1)}, "low"),
        ({"bounds": (np.nan, 1)}, "low must be a number"),
        ({"bounds": ([0, None], 1)}, "None for some columns"),
        ({"total": np.inf}, "total must be a finite number"),
    ],
)
def test_bad_structures_are_named(options, message, data):
    with pytest.raises(ValueError, match=message):
        fr.lasso(*data, 1, **options)


@pytest.mark.parametrize("number", [3262, 5962, 7915])
def test_the_sum_holds_after_long_steps_to_an_exact_fit(number):
    arguments = draw(0, number)
    assert not faults_of(arguments, fr.lasso(**arguments))
