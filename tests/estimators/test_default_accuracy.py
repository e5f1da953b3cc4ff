"""Wide fits that iterate, at scikit-learn's default `tol`."""

import pytest

from bench.estimators import estimator_row
from bench.rows import OURS


@pytest.mark.parametrize(
    ("name", "parameters"), [("ElasticNet", {"alpha": 0.05}), ("PoissonRegressor", {})]
)
def test_predictions_match_a_strict_solve(name, parameters):
    row = estimator_row(name, 500, 3000, **parameters)
    data = row.make()
    row.check(data, row.contenders[OURS](data)(), OURS)
