import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_dir():
    if "FASTREG_DATA" not in os.environ:
        pytest.skip("set FASTREG_DATA to the folder of real data sets")
    return Path(os.environ["FASTREG_DATA"])
