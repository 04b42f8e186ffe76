import numpy as np

from spinperc import collapse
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
