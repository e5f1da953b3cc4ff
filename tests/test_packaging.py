import subprocess
import sys
from pathlib import Path

import pytest

OPTIONAL = {"matplotlib", "sklearn", "dask", "distributed", "pandas", "xarray"}


def python(code):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)


def without(*modules):
    """Code after which importing these fails, as if they were not installed."""
    return f"import sys; sys.modules.update(dict.fromkeys({modules})); "


def test_importing_loads_nothing_optional():
    loaded = set(python("import sys, fastreg; print(*sys.modules)").stdout.split())
    assert "fastreg" in loaded
    assert not loaded & {*OPTIONAL, "tqdm", "psutil"}


def test_the_functions_need_nothing_optional():
    done = python(without(*OPTIONAL) + "import fastreg; print(fastreg.lasso([[1]], [3], 1).coef)")
    assert (done.stdout.strip(), done.stderr) == ("[2.]", "")


@pytest.mark.parametrize(
    ("feature", "module", "package"),
    [("plot", "matplotlib", "matplotlib"), ("estimators", "sklearn", "scikit-learn")],
)
def test_a_missing_library_is_named(feature, module, package):
    message = python(without(module) + f"import fastreg.{feature}").stderr.splitlines()[-1]
    assert message == f"ImportError: fastreg.{feature} needs {package}: pip install {package}"
