"""Every model under the one contract, and plug-ins."""

from pathlib import Path

import numpy as np
import pytest

import spinperc
from spinperc.testing import LIMIT, check_model, deviation
from spinperc_core.models import find_model
from spinperc_core.models.built_in import Potts

EXAMPLE = Path(__file__).parents[2] / "examples/blume_capel.py"
OTHERS = """
import math, spinperc

class Clock(spinperc.Model):
    name, states = "clock", range(4)
    def bond_energy(self, a, b):
        return -round(math.cos(math.pi * (a - b) / 2))

class Antiferromagnet(spinperc.Model):
    name, states = "antiferromagnet", (-1, 1)
    parameters = {"field": spinperc.Parameter("H", 0.0)}
    def bond_energy(self, a, b):
        return a * b
    def site_energy(self, a):
        return -self.field * a
"""


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    (tmp_path / "others.py").write_text(OTHERS)
    monkeypatch.setenv("SPINPERC_PLUGINS", f"{EXAMPLE}:{tmp_path / 'others.py'}")


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("ising", {"temperature": 4.0}),
        ("ising", {"temperature": 5.0, "field": -0.6}),
        ("ising", {"temperature": 4.0, "field": 0.2, "algorithm": "wolff"}),
        ("potts", {"temperature": 2.0, "q": 2, "field": 0.3}),
        ("potts", {"temperature": 1.6, "q": 3}),
        ("potts", {"temperature": 1.8, "q": 3, "field": 0.3, "algorithm": "wolff"}),
        ("potts", {"temperature": 1.8, "q": 4, "field": -0.5, "algorithm": "metropolis"}),
        ("potts", {"temperature": 1.3, "q": 5, "field": 0.2}),
        ("potts", {"temperature": 0.6, "q": 16}),
        ("potts", {"temperature": 1000, "q": 3}),
        ("site", {"probability": 0.4}),
        ("bond", {"probability": 0.4}),
        ("blume-capel", {"temperature": 2.5, "delta": 0.7}),
        ("clock", {"temperature": 2.0}),
        ("antiferromagnet", {"temperature": 5.0, "field": 1.0}),
    ],
)
def test_the_contract(plugins, name, parameters):
    check_model(name, **parameters)


def test_the_contract_sees_a_temperature_that_is_a_little_off():
    drawn = spinperc.sample(3, 1.6, 8192, model="potts", q=3, lattice="triangular").lattices
    assert deviation(Potts(1.6, q=3), drawn.geometry, drawn.states()) < LIMIT
    assert deviation(Potts(1.65, q=3), drawn.geometry, drawn.states()) > LIMIT


@pytest.mark.parametrize(("temperature", "agrees"), [(1, True), (1.01, False)])
def test_cluster_updates_give_the_energy_of_the_ising_models_own_kernels(temperature, agrees):
    """Potts with q = 2 at T is Ising at 2T. The tolerance is 4 standard errors."""
    potts = spinperc.sample(32, 1.1346 * temperature, 4096, model="potts", q=2, dim=2)
    ising = spinperc.sample(32, 2.2692, 4096, dim=2).mean_energy
    assert "wolff" in potts.diagnostics.updates
    gap = 2 * potts.mean_energy.value + 2 - ising.value
    assert (abs(gap) < 4 * np.hypot(2 * potts.mean_energy.error, ising.error)) == agrees


def test_a_plugins_cluster_updates_agree_with_its_local_ones(plugins):
    options = {"model": "blume-capel", "dim": 2, "count": 1024}
    mixed = spinperc.sample(16, 1.69, **options)
    local = spinperc.sample(16, 1.69, algorithm="metropolis", **options)
    assert "wolff" in mixed.diagnostics.updates and set(mixed.spins.flat) == {-1, 0, 1}
    a, b = mixed.mean_energy, local.mean_energy
    assert abs(a.value - b.value) < 4 * np.hypot(a.error, b.error) < 0.05


def test_potts_spins_hold_their_states_and_can_be_labelled():
    drawn = spinperc.sample(12, 0.99, 64, model="Potts", q=3, lattice="square")
    assert drawn.spins.shape == (64, 12, 12) and set(drawn.spins.flat) == {0, 1, 2}
    from_spins, packed = map(spinperc.label_clusters, (drawn.spins, drawn.lattices))
    np.testing.assert_array_equal(from_spins, packed)


def test_an_edited_plugin_is_another_model(tmp_path, monkeypatch):
    monkeypatch.setenv("SPINPERC_PLUGINS", str(path := tmp_path / "mine.py"))
    identities = []
    for text in (EXAMPLE.read_text(), EXAMPLE.read_text().replace("-a * b", "-2 * a * b")):
        path.write_text(text)
        identities.append(find_model("blume-capel")(1.0).identity())
    assert identities[0] != identities[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-a * b", "a", "must equal"),
        ("-a * b", "float('nan')", "finite"),
        ("(-1, 0, 1)", "(0.5, 1)", "different integers"),
        ('"delta"', '"seed"', "cannot have a parameter"),
        ('name = "blume-capel"', 'name = "ising"', "two models"),
        ("import spinperc", "import nothing_of_this_name", "failed with"),
        ("spinperc.Model", "object", "defines no subclass"),
    ],
)
def test_a_faulty_plugin_is_named(tmp_path, monkeypatch, old, new, message):
    (tmp_path / "mine.py").write_text(EXAMPLE.read_text().replace(old, new))
    monkeypatch.setenv("SPINPERC_PLUGINS", str(tmp_path / "mine.py"))
    with pytest.raises(spinperc.InputError, match=message):
        spinperc.sample(4, 1.0, 8, model="blume-capel")
