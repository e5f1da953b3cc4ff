"""`python -m fastreg` and the figure that it draws."""

import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg import plot

matplotlib.use("Agg")
ROOT = Path(__file__).parents[1]


def demo(*arguments):
    command = [sys.executable, "-m", "fastreg", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_the_demo_reports_each_kernel_and_saves_its_figure(tmp_path):
    output = demo("--batch", 50, "--figure", tmp_path / "f.png").stdout
    for expected in "Compiling", "gd_filter", "from 1000 to 50.0", "true support found":
        assert expected in output
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_refuses_a_bad_batch():
    assert "at least 1" in demo("--batch", 0).stderr


@pytest.mark.parametrize(("log_steps", "plain_gd"), [(False, 0.0199998), (True, 1000)])
def test_the_four_cases_end_where_they_should(log_steps, plain_gd):
    figure = plot.four_cases(log_steps=log_steps)
    ends = [line.get_ydata()[-1] for line in figure.axes[0].lines]
    assert_allclose(ends, [plain_gd, 1000, 0.003, 0.003], rtol=1e-4)
    assert [axis.get_yscale() for axis in figure.axes] == ["log"] * 3
    assert figure.axes[0].get_xscale() == ("log" if log_steps else "linear")


def test_the_reference_lists_every_public_name():
    pages = {fr: "api.md", plot: "api.md", fr.kernels: "kernels.md"}
    for module, page in pages.items():
        text = (ROOT / "docs" / page).read_text(encoding="utf-8")
        assert [name for name in module.__all__ if f"`{name}" not in text] == []
