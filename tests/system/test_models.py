"""A plug-in, through the command and the real stack."""

import json
import shutil

import numpy as np
import pytest

from spinperc_scaling.estimate import Estimate
from tests.fss.synthetic import pull
from tests.sampler.test_models import EXAMPLE

PLUGIN = """
model = "blume-capel"
dim = 2
aspect = [1, 1.5]
sizes = [6, 8, 12, 16]
samples = 1000
scan = { start = 1.3, stop = 2.3, step = 0.0625 }
dann = { members = 2, steps = 60, batch_size = 32 }
"""


@pytest.mark.slow
def test_a_plugin_gets_the_store_every_estimator_and_the_report(machine):
    shutil.copy(EXAMPLE, machine.folder / "mine.py")
    (machine.folder / "study.toml").write_text(PLUGIN)
    machine.env["SPINPERC_PLUGINS"] = "mine.py"
    machine.spinperc("run", "study.toml", "--out", "out")
    estimates = machine.results()["estimates"]
    for name in ("wrapping", "thermal"):
        assert abs(pull(Estimate(**estimates[name]["threshold"]), 1.6938)) < 3
    assert estimates["thermal"]["threshold"]["error"] < 0.02
    assert estimates["pca"]["pearson"] > 0.99
    assert all(size["crossing"] for size in estimates["dann"]["sizes"][1:])
    assert abs(estimates["confusion"]["peaks"][0]["sizes"][-1]["crossing"]["value"] - 1.69) < 0.15
    assert "adversary moved" in estimates["dann"]["added"]

    machine.spinperc("export", "study", "--what", "lattices", "--what", "masks", "--out", "kept")
    assert set(np.load(machine.folder / "kept/lattices/L8_T2.3.npz")["spins"].flat) == {-1, 0, 1}
    masks = [np.load(machine.folder / f"kept/masks/L16_T{t}.npz")["masks"][:4] for t in (1.3, 2.3)]
    assert masks[0].shape == (4, 16, 24)
    np.save(machine.folder / "masks.npy", np.concatenate(masks))
    code = "print(spinperc.classify(np.load('masks.npy'), 'study', mask=True).probability.tolist())"
    printed = machine.python(f"import numpy as np, spinperc; {code}")
    assert [p > 0.5 for p in json.loads(printed)] == [True] * 4 + [False] * 4
