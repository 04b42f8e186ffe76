import json

import h5py
import numpy as np
import pytest
from scipy.special import ndtr

from spinperc import InputError, collapse, read_table
from tests.files.helpers import spinperc


def test_one_file_for_each_size_gives_the_python_result(tmp_path):
    size, x = (grid.ravel() for grid in np.meshgrid([8, 16, 32, 64], np.linspace(1.9, 2.1, 21)))
    error = np.full(len(x), 0.002)
    y = size**-0.2 * (2 + np.tanh((x - 2) * size**0.8)) + np.random.default_rng(0).normal(0, error)
    paths = []
    for each in (8, 16, 32, 64):
        paths.append(tmp_path / f"order_L{each}.csv")
        table = np.c_[x, y, error][size == each]
        np.savetxt(paths[-1], table, delimiter=",", header="T,m,error", comments="")
    printed = spinperc("fss", *paths, "--scale-y", "--min-size", 16, "--json")
    fit = collapse(size, x, y, error, scale_y=True, min_size=16)
    assert printed["threshold"] == fit.threshold.to_dict()
    assert abs(printed["nu"]["value"] - 1.25) < 4 * fit.nu.total
    assert str(fit.threshold) in spinperc("fss", *paths, "--scale-y", "--min-size", 16)
    assert spinperc("fss", paths[0]).startswith("No estimate: ")
    assert "add --scale-y" in spinperc("fss", *paths)
    fixed = spinperc("fss", *paths, "--scale-y", "--threshold", 2, "--omega", 1, "--json")
    assert fixed["threshold"] == {"value": 2, "error": 0, "systematic": 0}


SIZE, X = (grid.ravel() for grid in np.meshgrid([8, 16, 32], np.linspace(1.9, 2.1, 15)))
Y = np.tanh((X - 2) * SIZE) + np.random.default_rng(0).normal(0, 0.004, len(X))


def test_a_table_with_no_errors_gets_them_from_its_scatter(tmp_path):
    np.savetxt(tmp_path / "a.csv", np.c_[SIZE, X, Y], delimiter=",", header="L,T,U")
    fit, known = collapse(*read_table(tmp_path / "a.csv")), collapse(SIZE, X, Y, 0 * X + 0.004)
    assert abs(fit.threshold.value - 2) < 3 * fit.threshold.total
    assert abs(fit.nu.value - 1) < 3 * fit.nu.total
    # Some 12 degrees of freedom give the noise to 20%, and this is three times that.
    assert 0.4 < fit.threshold.total / known.threshold.total < 1.6
    printed = spinperc("fss", tmp_path / "a.csv")
    assert str(fit.threshold) in printed and "from the scatter" in printed


def test_probabilities_of_0_and_1_have_errors_of_0():
    size, p = (grid.ravel() for grid in np.meshgrid([8, 16, 32], np.linspace(0.4, 0.8, 21)))
    wraps = np.random.default_rng(0).binomial(400, ndtr(2 * (p - 0.6) * size**0.75)) / 400
    error = np.sqrt(wraps * (1 - wraps) / 400)
    fit = collapse(size, p, wraps, error)
    assert fit.checks[0].value == (error == 0).sum() > 0
    assert abs(fit.threshold.value - 0.6) < 3 * fit.threshold.total < 0.02
    assert abs(fit.nu.value - 4 / 3) < 3 * fit.nu.total < 0.5


def as_json(path):
    records = [
        {"parameters": {"L": int(size), "T": x}, "results": {"U": {"mean": y, "error": 0.004}}}
        for size, x, y in zip(SIZE, X, Y, strict=True)
    ]
    path.with_suffix(".json").write_text(json.dumps(records))
    return path.with_suffix(".json")


def as_records(path):
    with h5py.File(path, "w") as file:
        for size in (8, 16, 32):
            columns = np.array([X, Y, 0 * X + 0.004])[:, size == SIZE]
            file[str(size)] = np.rec.fromarrays(columns, names="p,mean,error")
    return path


def as_npz(path):
    np.savez(path, L=SIZE, T=X, U=Y, dU=0 * X + 0.004)
    return path.with_suffix(".npz")


@pytest.mark.parametrize(
    ("save", "form"), [(as_json, "JSON"), (as_records, "HDF5"), (as_npz, ".npz")]
)
def test_other_formats_are_named_with_the_python_that_fits_them(tmp_path, capsys, save, form):
    with pytest.raises(InputError, match=f"its format is {form}") as refusal:
        spinperc("fss", save(tmp_path / "a"))
    exec(str(refusal.value).partition("In Python: ")[2], {})
    assert capsys.readouterr().out == f"{collapse(SIZE, X, Y, 0 * X + 0.004)}\n"
