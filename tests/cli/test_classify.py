import numpy as np
import pytest

from spinperc import classify, largest_cluster
from spinperc_core.errors import InputError
from tests.files.helpers import publish_untrained, random_spins, spinperc


def test_files_are_classified_as_arrays_are(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("spinperc.files.lattices.BATCH_LATTICES", 4)
    publish_untrained(store, "mine", 7, 3)
    spins = random_spins(10, 7, 7, 7)
    np.save("spins.npy", spins)
    np.save("masks.npy", largest_cluster(spins).mask)
    expected = classify(spins, "mine")
    assert np.ptp(expected.probability) > 0.01
    with pytest.raises(InputError, match="dim=3"):
        classify(spins[0], "mine")
    assert classify(spins[0], "mine", dim=3).probability == pytest.approx(expected.probability[:1])
    for arguments in (["spins.npy"], ["masks.npy", "--mask"]):
        printed = spinperc("classify", *arguments, "--model", "mine", "--json")
        np.testing.assert_allclose(printed["probability"], expected.probability, atol=1e-6)
        assert printed["version"] == 1
    assert f"{expected.probability[9]:.4g}" in spinperc("classify", "spins.npy", "--model", "mine")
    with pytest.raises(InputError, match="a mask holds 0/1"):
        spinperc("classify", "spins.npy", "--model", "mine", "--mask")
    with pytest.raises(
        InputError, match=r"^there is no model named 'quick'; the models are 'mine'"
    ):
        spinperc("classify", "spins.npy")
