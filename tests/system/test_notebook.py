"""The example notebook, whose cells run in order, and the phase diagram that it makes."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest

import spinperc
from spinperc_core.store import catalog
from tests.report.reading import chromium, cut_off, needs_chromium, unfold
from tests.system.running import Machine

NOTEBOOK = Path(__file__).parents[2] / "examples/phase_diagram.ipynb"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    cells = json.loads(NOTEBOOK.read_bytes())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    with Machine(tmp_path_factory.mktemp("notebook")) as machine:
        machine.env["MPLBACKEND"] = "agg"
        machine.python("\n".join([*code, "refitted.tables['line'].to_csv('refitted.csv')"]))
        (entry,) = (each for each in catalog.entries(machine.store) if each.kind == "study")
        machine.spinperc("export", entry.name, "--what", "observables", "--out", "kept")
    return machine.folder


@pytest.mark.slow
def test_its_line_ends_at_bond_percolation_and_can_be_refitted(folder):
    """Within three total errors. The weakest field is the control."""
    results, refitted = spinperc.load(folder / "kertesz"), pandas.read_csv(folder / "refitted.csv")
    for line in (results.tables["line"], refitted):
        strong, _, weak = (line.threshold - 2 / np.log(2)) / line.threshold_total
        assert abs(strong) < 3 < abs(weak)
    assert np.allclose(refitted.nu, 4 / 3)
    assert list(results.observables.field.unique()) == list(results.scans) == [10, 2, 1]
    (axes,) = spinperc.compare([results]).axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("H", "T")
    assert (folder / "kertesz.pdf").exists()
    assert (folder / "kertesz/scans/2/report.html").exists()
    assert list((folder / "kept/observables").glob("L*_T*_H10.0.csv"))


@needs_chromium
@pytest.mark.slow
def test_its_report_holds_every_scan_when_mailed_to_a_phone(folder, tmp_path):
    results = spinperc.load(folder / "kertesz")
    mailed = tmp_path / "attachment.html"
    mailed.write_bytes(results.report.read_bytes())
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 320, "height": 700}, offline=True)
        page.goto(mailed.as_uri())
        unfold(page)
        assert cut_off(page, "p, pre, img, li, th, td") == []
        assert page.locator("figure").count() == 1 + len(results.scans)
        with page.expect_download() as download:
            page.locator("[download='scan2_wrapping.csv']").click()
        table = results.folder / "scans/2/tables/wrapping.csv"
        assert download.value.path().read_bytes() == table.read_bytes()
