"""What every public function promises, whatever it computes."""

import inspect
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastreg as fr
from fastreg._batch import driver, sizes

from ..public_calls import CALLS, assert_same


def each(condition=lambda call: True):
    return pytest.mark.parametrize("call", [*filter(condition, CALLS)], ids=lambda call: call.name)


def converted(data, convert):
    return {name: convert(array) for name, array in data.items()}


def caught(call, data, **options):
    """The result, and every warning that came with it."""
    with warnings.catch_warnings(record=True, action="always") as seen:
        return call(data, **options), seen


def test_the_table_has_every_function():
    public = {name for name in fr.__all__ if inspect.isfunction(getattr(fr, name))}
    assert {call.name for call in CALLS} == public


@each()
def test_bad_instances_leave_the_others_alone_and_warn_once(call):
    for spoilt in call.axes:
        data = call.data(100)
        clean, _ = caught(call, data)
        cells = data[spoilt].reshape(100, -1)
        cells[17, slice(None) if call.missing == "cell" else -1] = np.nan
        cells[60] = 1  # singular
        result, seen = caught(call, data)

        assert_same(*(converted(r, lambda a: np.delete(a, [17, 60], 0)) for r in (result, clean)))
        main = next(a for a in result.values() if a.dtype.kind == "f")
        assert np.isnan(main[17]).all()
        assert not np.isnan(main[60]).any()
        if "status" in result:
            assert np.all(result["status"][17] == fr.Status.NOT_FINITE)
            assert not result["converged"][17].any()
        (warning,) = seen
        assert warning.category is fr.SolverWarning
        assert "NOT_FINITE" in str(warning.message) and "index (17," in str(warning.message)
        assert "fastreg" not in warning.filename.split("/")[-2:]


def read_only(array):
    array = array.copy()
    array.setflags(write=False)
    return array


def unaligned(array):
    records = np.zeros(array.shape, [("flag", np.int8), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


CONTAINERS = {
    "int64": lambda a: a.astype(np.int64),
    "uint8": lambda a: a.astype(np.uint8),
    "float16": lambda a: a.astype(np.float16),
    "long double": lambda a: a.astype(np.longdouble),
    "objects": lambda a: a.astype(object),
    "lists": lambda a: a.tolist(),
    "Fortran": lambda a: a.copy("F"),
    "strided": lambda a: np.stack([a, -a], -1)[..., 0],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "big-endian": lambda a: a.astype(">f8"),
    "read-only": read_only,
    "unaligned": unaligned,
    "nothing masked": lambda a: np.ma.masked_array(a, False),
}


@each()
@pytest.mark.parametrize("batch", [(), (9,)], ids=["one", "batch"])
def test_any_container_gives_the_same_result_and_is_left_unchanged(call, batch, tmp_path):
    def mapped(array):
        np.save(path := tmp_path / f"{len([*tmp_path.iterdir()])}.npy", array)
        return np.load(path, mmap_mode="r")

    def in_pandas(array, dtype=None):
        kind = {1: pd.Series, 2: pd.DataFrame}.get(array.ndim)
        return kind(array, dtype=dtype) if kind else array

    data = converted(call.data(*batch), np.asarray)
    expected, _ = caught(call, data)
    more = {"mapped": mapped, "pandas": in_pandas, "nullable": lambda a: in_pandas(a, "Int64")}
    for label, convert in (CONTAINERS | more).items():
        print(label)  # shown on failure
        given = converted(data, convert)
        result, _ = caught(call, given)
        assert_same(result, expected, 1e-9)  # another layout may sum in another order
        assert_same(converted(given, lambda a: np.array(a, float)), call.data(*batch))


@each()
def test_booleans_count_as_zeros_and_ones(call):
    flags = converted(call.data(3), lambda a: a > 4)
    assert_same(caught(call, flags)[0], caught(call, converted(flags, np.float64))[0])


@each()
def test_float32_stays_float32_in_either_byte_order(call):
    data = call.data(3)
    result, _ = caught(call, converted(data, np.float32))
    assert_same(caught(call, converted(data, lambda a: a.astype(">f4")))[0], result)
    name = next(name for name, array in result.items() if array.dtype.kind == "f")
    assert result[name].dtype == np.float32
    assert_same({name: result[name]}, {name: np.float32(call(data)[name])}, 0.02)


@each()
def test_a_mask_means_missing_or_is_an_error(call):
    for name in call.axes:
        data = call.data(2)
        mask = np.zeros(data[name].shape, bool)
        mask.flat[mask.size // 4] = True
        masked = data | {name: np.ma.masked_array(np.where(mask, 1e9, data[name]), mask)}
        listed = [list(part) if part.ndim else part for part in masked[name]]
        for given in masked, masked | {name: listed}:
            if call.missing == "row":
                weights = ~mask.any(-1) if name == "X" else ~mask
                assert_same(call(given), call(data, weights=weights))
            elif call.missing == "cell":
                holed = data | {name: np.where(mask, np.nan, data[name])}
                assert_same(caught(call, given)[0], caught(call, holed)[0])
            else:
                with pytest.raises(ValueError, match=f"^{name} has masked entries"):
                    call(given)


@each()
@pytest.mark.parametrize("batch", [(0,), (1,), (2, 0), (1, 3, 1)], ids=str)
def test_batch_axes_are_kept(call, batch):
    one, result = call(call.data()), call(call.data(*batch))
    assert {name: (a.shape, a.dtype) for name, a in result.items()} == {
        name: (batch + a.shape, a.dtype) for name, a in one.items()
    }


@each(lambda call: "p" in "".join(call.axes.values()) and "frames" not in call.axes)
@pytest.mark.parametrize("sizes", [{"p": 1}, {"n": 1}, {"n": 1, "p": 1}], ids=str)
def test_core_axes_of_length_one_are_kept(call, sizes):
    usual = call(call.data(3))
    data = converted(call.data(3, **sizes), lambda a: a + 1)
    if "n" in sizes and call.name == "lasso_cv":
        with pytest.raises(ValueError, match="rows"):
            call(data)
        return
    result, seen = caught(call, data)
    lengths = {14: sizes.get("n", 14), 5: sizes.get("p", 5)}
    for name, array in usual.items():
        assert result[name].shape == tuple(lengths.get(size, size) for size in array.shape), name
    assert all(warning.category is fr.SolverWarning for warning in seen)
    assert not seen or (call.name in ("ridge_cv", "early_stop") and "n" in sizes)


@each(lambda call: "y" in call.axes)
@pytest.mark.parametrize("targets", [1, 3])
def test_targets_in_columns_are_refused(call, targets):
    data = call.data()
    with pytest.raises(ValueError, match="targets go on the leading axis"):
        call(data | {"y": np.tile(data["y"][:, None], targets)})


@each()
def test_an_output_too_large_is_refused_with_its_size(call):
    data = converted(call.data(), lambda a: np.broadcast_to(a, (10**7, 10**7, *np.shape(a))))
    with pytest.raises(MemoryError, match=r"needs [\d,.]+ GiB"):
        call(data)


@each()
@pytest.mark.parametrize("shared", [False, True], ids=["own", "shared"])
def test_threads_never_change_a_bit(call, shared, monkeypatch):
    monkeypatch.setattr(sizes, "_CHUNK_NS", 1e3)  # many chunks from a small batch
    monkeypatch.setattr(sizes, "_PYTHON_NS", 1)
    monkeypatch.setattr(driver, "quick_call", lambda *_: None)
    monkeypatch.setattr(sizes, "_QUICK_NS", 0)
    data = call.data(6 if call.missing == "cell" else 300)
    if shared and "y" in data:
        data["X"] = data["X"][0]
    serial, _ = caught(call, data, threads=1)
    for threads in 2, 7:
        assert_same(caught(call, data, threads=threads)[0], serial)


TAKE_SPARSE = {
    *("lasso", "l1_max", "lasso_path", "lasso_cv", "stability_selection", "ridge", "glm", "pgd"),
    *("lipschitz", "gradient_descent", "conjugate_gradient", "complete"),
}
BAD_DATA = [
    (lambda a: a + 1j, TypeError, "must hold real numbers, but holds complex"),
    (lambda a: a.astype(str), TypeError, "must hold real numbers, but holds text"),
    (lambda a: a.astype("datetime64[s]"), TypeError, "must hold real numbers, but holds datetime"),
    (lambda a: None, TypeError, "must hold real numbers, but is None"),
    (lambda a: iter(a), TypeError, "must hold real numbers"),
    (lambda a: sparse.csr_array(a.reshape(-1, 1)), TypeError, "is sparse, but must be dense"),
    (lambda a: [[1.0, 2.0], [3.0]], ValueError, "must be a rectangular array"),
]


@each()
def test_bad_data_is_named(call):
    data = converted(call.data(2), np.int64)
    for name, axes in call.axes.items():
        for spoil, error, message in BAD_DATA:
            if "sparse" in message and name in ("X", "M") and call.name in TAKE_SPARSE:
                continue
            with pytest.raises(error, match=f"^{name} {message}"):
                call(data | {name: spoil(data[name])})
        if axes:
            with pytest.raises(ValueError, match=rf"^{name} must .* shape \(\.\.\., .*\(\)"):
                call(data | {name: 1.0})


@each()
def test_every_option_refuses_nonsense_by_name(call):
    data = call.data(2)
    for name in inspect.signature(getattr(fr, call.name)).parameters.keys() - data.keys():
        numbers = {"w0": [], "z0": [], "offset": [], "total": [np.nan]}.get(name, [-1, np.nan])
        for nonsense in "some", 1j, *numbers:
            with pytest.raises((TypeError, ValueError), match=rf"\b{name}\b"):
                call(data, **{name: nonsense})


@each(lambda call: len(call.axes) > 1)
def test_mismatched_shapes_are_shown(call):
    first, second = call.axes
    data = call.data(2)
    with pytest.raises(ValueError, match=rf"do not broadcast: {first} \(2,\), {second} \(3,\)"):
        call(data | {second: call.data(3)[second]})
    with pytest.raises(ValueError, match=rf"^{second} must have shape .* as in {first}"):
        call(data | {second: data[second][:, 1:]})


@each()
@pytest.mark.parametrize("batch", [(), (5,)])
def test_a_short_call_equals_the_general_path(call, batch, monkeypatch):
    first, again = (caught(call, call.data(*batch))[0] for _ in range(2))
    assert_same(first, again)
    monkeypatch.setattr(driver, "quick_call", lambda *_: None)
    assert_same(caught(call, call.data(*batch), threads=1)[0], first, 1e-12)
