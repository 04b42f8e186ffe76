import numpy as np
import pytest

from spinperc_core.lattice import pack
from spinperc_dann import confusion
from spinperc_dann.scan import open_scan
from spinperc_flows.analysis.confusion import estimate_confusion
from spinperc_flows.measurements import ConfusionFit
from spinperc_flows.study import Study
from tests.dann.helpers import CONTROLS, step_at, store_points
from validation.confusion import CENTRED, Case


@pytest.mark.parametrize("shape", [(10, 15), (3, 4), (4, 10, 20)])
def test_a_glimpse_is_an_even_grid_of_one_plane(shape):
    random = np.random.default_rng(0)
    sites = random.random((1, *shape)) < 0.5
    rows, columns = (np.arange(5) * max(side, 5) // 5 for side in shape[-2:])
    grids = {
        plane[np.ix_((rows + y) % shape[-2], (columns + x) % shape[-1])].tobytes()
        for plane in sites.reshape(-1, *shape[-2:])
        for y, x in np.ndindex(shape[-2:])
    }
    seen = confusion.glimpses(pack(sites), np.zeros(20_000, int), random)
    assert {each.tobytes() for each in seen} == grids


def test_the_indicator_nearly_reaches_the_fisher_information_and_is_stored(store, monkeypatch):
    """25 independent sites of density ρ are a length 10 arcsin √ρ from empty ones."""
    scan = open_scan(store, store_points(store, step_at(2), count=512))
    key, outputs = confusion.confuse(scan, seed=0)
    assert [each.count for each in outputs] == [512] * len(CONTROLS)
    study = Study(sizes=[8, 10, 12], scan={"start": 1, "stop": 3, "step": 0.1})
    fit = ConfusionFit(10, dict(zip(CONTROLS, outputs, strict=True)))
    length = estimate_confusion(study, [fit]).curves[10].y.sum() * 0.1
    exact = 10 * (np.arcsin(0.8**0.5) - np.arcsin(0.2**0.5))
    assert 0.75 * exact < length < 1.02 * exact  # 0.02 is four standard errors

    monkeypatch.setattr(confusion, "_learn", None)
    again, stored = confusion.confuse(scan, seed=0)
    assert (again, stored[3].mean("above")) == (key, outputs[3].mean("above"))


@pytest.mark.slow
def test_confusion_finds_a_real_threshold():
    case = Case("bond 3D", {"model": "bond"}, [6, 10, 16], 0.24881185, 0.2)
    (found,) = case.run(CENTRED, seed=1).thresholds
    assert abs(found.value - case.threshold) < 3 * found.total < case.width / 3
