import numpy as np
import pytest

from spinperc import find_clusters
from spinperc_core.errors import InputError
from tests.files.helpers import random_spins, spinperc


@pytest.fixture(autouse=True)
def small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("spinperc.files.lattices.BATCH_LATTICES", 7)


@pytest.mark.parametrize("probability", [1.0, 0.6])
def test_json_is_the_python_result_whatever_the_batches(probability):
    spins = random_spins(30, 6, 6)
    np.savez("a.npz", spins=spins, T=np.arange(1, 31))
    printed = spinperc("clusters", "a.npz", "--bond-probability", probability, "--json")
    for name, values in vars(find_clusters(spins, bond_probability=probability)).items():
        assert printed[name] == values.tolist()
    assert (printed["L"], printed["control"]) == ([6] * 30, list(range(1, 31)))


def test_few_lattices_are_listed_and_many_are_averaged():
    stripe = np.zeros((1, 6, 6), bool)
    stripe[0, :2] = True
    np.save("one.npy", stripe)
    np.save("many.npy", np.concatenate([stripe, np.ones_like(stripe)] * 25))
    rows = [line.split() for line in spinperc("clusters", "one.npy").splitlines()]
    assert ["0", "6²", "2", "24", "12", "1", "1"] in rows
    printed = spinperc("clusters", "many.npy", "--temperature", 2.5)
    assert ["50", "6²", "2.5", "1.5", "30", "6", "1", "0.5"] in map(str.split, printed.splitlines())
    # Empty sites form no clusters.
    assert spinperc("clusters", "one.npy", "--probability", 0.3, "--json")["largest_size"] == [12]


def test_the_option_that_a_refusal_names_settles_it():
    np.savetxt("a.txt", np.ones((2, 64)))
    with pytest.raises(InputError, match="--dim 3"):
        spinperc("clusters", "a.txt")
    assert spinperc("clusters", "a.txt", "--dim", 3, "--json")["wraps_up"] == [[True] * 3] * 2
