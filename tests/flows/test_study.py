import pytest

from spinperc.api.forecast import forecast
from spinperc_core.errors import InputError
from spinperc_flows.orders import TRANSIENT_BYTES, scan_orders
from spinperc_flows.study_file import load_study, preset_description, preset_names


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ("sample=100", "samples"),
        ("scan.start=0", "scan.start"),
        ("scan.start=-1", "scan.start"),
        ("scan.stop=nan", "scan.stop"),
        ("scan.stop=3", "scan"),
        ("scan.step=1e-7", "scan"),
        ("scan.step=1", "scan"),
        ("sizes=[8, 12]", "sizes"),
        ("sizes=[8, 8, 12]", "sizes"),
        ("sizes=[4, 8, 12]", "sizes"),
        ("sizes=[8, 12, 128]", "sizes"),
        ("sizes=[8, 12, 513]", "sizes"),
        ("samples=1", "samples"),
        ("samples=1000000000", "samples"),
        ("scan={start = 1.8, stop = 2.8}", "refine"),
        ("dim=4", "dim"),
        ("model=site", "scan"),
        ("bond_probability=2", "bond_probability"),
        ("learn_up_to=10", "learn_up_to"),
        ("pca.window={low = 6, high = 7}", "pca.window"),
        ("dann.ranges={low = 1, high = 5}", "dann.ranges"),
        ("target_nu_error=0.1", "target_nu_error"),
        ("imported=['mine']", "sizes"),
    ],
)
def test_a_bad_study_is_refused_by_field(change, field):
    with pytest.raises(InputError, match=field):
        load_study("quick", [change])


def test_the_presets():
    assert preset_names() == ["fk", "ising2d", "paper", "quick", "site", "threshold"]
    for name in preset_names():
        assert load_study(name).name == name
        assert preset_description(name).endswith(".")


def test_the_paper_preset_is_the_papers():
    study = load_study("paper")
    uniform = study.scan.values()
    assert (study.sizes, study.samples) == ([12, 16, 20, 24, 28], 2000)
    assert (uniform[0], uniform[-1], len(uniform)) == (0.02, 7.92, 80)
    assert sum(map(study.in_pca_window, uniform)) == 21
    assert {4.30, 4.47} < set(study.controls)


def test_measure_only_holds_few_lattices_at_a_time():
    study = load_study("quick", ["measure_only=true", "sizes=[16, 64, 128]", "samples=100000"])
    orders = scan_orders(study)
    assert not any(order.kept or order.learned for order in orders)
    assert max(order.count * order.size**3 / 8 for order in orders) <= 2 * TRANSIENT_BYTES
    pieces = [(o.first, o.count) for o in orders if (o.size, o.control) == (64, 4.52)]
    assert [first for first, _ in pieces[1:]] == [first + count for first, count in pieces[:-1]]
    assert sum(count for _, count in pieces) == 100_000
    lattices_alone = len(study.controls) * 100_000 * 128**3 / 8
    assert forecast(study).disk_bytes < lattices_alone / 100


def test_the_forecast_grows_with_the_work():
    small, large = (forecast(load_study("paper", {"samples": n})) for n in (2000, 20000))
    assert large.samples == 10 * small.samples
    assert large.seconds > small.seconds and large.disk_bytes > 5 * small.disk_bytes
    steered = forecast(load_study("fk"))
    assert steered.most_seconds > steered.seconds


def test_none_unsets_a_field():
    assert load_study("fk", ["target_nu_error=none", "target_error=None"]).target_error is None


@pytest.mark.parametrize(
    ("changes", "subject", "axes"),
    [
        ({}, "minority", "any"),
        ({"bond_probability": 0.9}, "minority", "any"),
        ({"bond_probability": 0.4}, "all", "any"),
        ({"clusters": "fk"}, "all", "any"),
        ({"dim": 2}, "all", "all"),
    ],
)
def test_the_default_wrapping_is_the_one_with_a_transition(changes, subject, axes):
    study = load_study("quick", changes)
    assert (study.subject, study.axes) == (subject, axes)
