"""From a user's files to a report that calls them what they are."""

import numpy as np
import pytest

import spinperc


@pytest.mark.slow
def test_open_boxes_of_labels_make_a_study(machine):
    random, temperatures, spanning = np.random.default_rng(0), np.repeat([1.0, 2, 3, 4], 32), []
    for size in (4, 6, 8):
        shape = (len(temperatures), size, 2 * size)
        ordered = random.random(shape) < 0.8 / temperatures[:, None, None]
        labels = np.where(ordered, 0, random.integers(0, 3, shape))
        np.savez(machine.folder / f"L{size}.npz", s=labels + 1, T=temperatures)
        spans = spinperc.find_clusters(labels, boundary="open").spans
        spanning += list(spans.reshape(4, -1).mean(axis=1))
    files = sorted(path.name for path in machine.folder.glob("L*.npz"))
    machine.spinperc("import", *files, "--name", "mine", "--aspect", "1,2", "--boundary", "open")
    (machine.folder / "mine.toml").write_text(
        'imported = ["mine"]\ndann.enabled = false\nconfusion.enabled = false'
    )
    machine.spinperc("run", "mine.toml", "--out", "out")

    results = spinperc.load(machine.folder / "out")
    np.testing.assert_allclose(results.observables["wrap_axis"], spanning)
    assert "energy" not in results.observables
    assert results.estimates.pca.pearson > 0.9  # of its first component with the largest cluster
    report = (machine.folder / "out/report.html").read_text()
    assert "imported 3-state lattices" in report and "with open edges" in report
    assert "periodic" not in report
