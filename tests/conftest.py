import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from xdist.scheduler import LoadFileScheduling

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


#: Folders whose tests call every family's kernels.
ACROSS_FAMILIES = {"batch", "compiler", "estimators", "pickles", "plot", "tests"}


def family_of(path):
    folder = Path(path).parent.name
    return None if folder in ACROSS_FAMILIES else folder


def pytest_collection_modifyitems(items):
    """Families go first, so that the other tests find their kernels in the cache."""
    items.sort(key=lambda item: family_of(item.path) is None)


class ByFamily(LoadFileScheduling):
    """A family's files share a worker, so that their helpers are compiled only once."""

    def _split_scope(self, nodeid):
        path = super()._split_scope(nodeid)
        return family_of(path) or path


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    if config.option.dist == "loadfile":
        config.option.loadscopereorder = False
        return ByFamily(config, log)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_dir():
    if "FASTREG_DATA" not in os.environ:
        pytest.skip("set FASTREG_DATA to the folder of real data sets")
    return Path(os.environ["FASTREG_DATA"])
