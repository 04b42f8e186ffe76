import csv
import io
import json
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pytest

from spinperc import load
from spinperc_core.blocks import Blocks
from spinperc_core.errors import NotFoundError
from spinperc_flows import estimators
from spinperc_flows.estimators import analyse
from spinperc_flows.measurements import Measurements, Point, Snapshot
from spinperc_flows.report import MAIN_FIGURES, render
from spinperc_flows.report.references import references
from spinperc_flows.results import estimates_table
from spinperc_flows.study import Study
from tests.analysis.synthetic import make_study, measure
from tests.files.helpers import spinperc

NAME = '=1+1 <script>alert("x")</script> $\\frac$ ../{{ 7 * 7 }}'
SITE = {"model": "site", "scan": {"start": 0.2, "stop": 0.4, "step": 0.05}, "refine": []}


@pytest.fixture(scope="module")
def measurements():
    measured = measure(make_study(name=NAME))
    energies = {
        point.control + 0.01: Blocks(point.observables.counts, {"e": point.observables.sums["e"]})
        for point in measured.points
        if point.size == 12
    }
    return replace(measured, reweighted={12: energies}, steering="The budget is spent.")


@pytest.fixture(scope="module")
def analysis(measurements):
    return analyse(measurements)


@pytest.fixture(scope="module")
def files(analysis):
    return render(analysis)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def rows(data):
    return list(csv.DictReader(io.StringIO(data.decode())))


def test_every_figure_has_a_pdf_a_png_and_a_table_and_is_on_the_page(files):
    figures = [path for path in files if path.endswith(".png")]
    assert set(MAIN_FIGURES[1:]) < set(figures)
    for path in figures:
        assert files[path].startswith(b"\x89PNG")
        assert files[path.replace(".png", ".pdf")].startswith(b"%PDF")
        assert rows(files[path.replace("figures", "tables").replace(".png", ".csv")])
    addresses = Page(files["report.html"].decode()).addresses
    assert sum(address.startswith("data:application/pdf") for address in addresses) == len(figures)
    assert all(address.startswith("data:") for address in addresses)


def test_the_page_the_json_and_the_tables_hold_the_analysis(files, analysis):
    text, results = Page(files["report.html"].decode()).text, json.loads(files["results.json"])
    for name, quantity in [("pca", "threshold"), ("dann", "nu"), ("wrapping", "threshold")]:
        estimate = getattr(analysis[name], quantity)
        assert results["estimates"][name][quantity] == estimate.to_dict()
        assert str(estimate) in text
    assert "paper: 4.475(4)" in text
    assert "The budget is spent." in text
    binder = [float(row["binder"]) for row in rows(files["tables/observables.csv"])]
    assert binder == pytest.approx(np.ravel([c.y for c in analysis.observables["binder"].values()]))
    assert list(rows(files["tables/reweighted.csv"])[0])[2:] == ["energy", "energy_error"]
    assert b"L = 12, reweighted" in files["tables/thermal_observables.csv"]


def test_the_answer_comes_first_and_every_check_is_shown(files, analysis):
    results, text = json.loads(files["results.json"]), Page(files["report.html"].decode()).text
    assert next(iter(results)) == "answer"
    assert results["answer"]["threshold"] == analysis["wrapping"].threshold.to_dict()
    assert text.index(str(analysis["wrapping"].threshold)) < text.index("Estimates")
    assert len(results["checks"]) >= 7
    assert all(check["detail"] in text for check in results["checks"])


def test_fss_gives_the_studys_answer_from_its_table(files, analysis, tmp_path):
    (tmp_path / "observables.csv").write_bytes(files["tables/observables.csv"])
    columns = "size,control,wrap_any,wrap_any_error"
    printed = spinperc("fss", tmp_path / "observables.csv", "--columns", columns, "--json")
    for name in ("threshold", "nu"):
        assert printed[name] == pytest.approx(
            getattr(analysis["wrapping"], name).to_dict(), rel=1e-4
        )


def test_a_new_estimator_is_one_file(measurements, tmp_path, monkeypatch):
    """The example of docs/architecture.md."""
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    (example,) = re.findall(r"```text\n(def estimate.*?)```", page, re.DOTALL)
    (tmp_path / "peak.py").write_text(f"from spinperc_flows.estimators.base import *\n{example}")
    monkeypatch.setattr(estimators, "__path__", [*estimators.__path__, str(tmp_path)])
    files = render(analyse(measurements))
    assert json.loads(files["results.json"])["estimates"]["peak"]["threshold"]["value"] == 4.3
    assert b"peak,threshold,4.3" in files["tables/estimates.csv"]
    assert b"<h2>Peak of the mean size</h2>" in files["report.html"]


def test_the_name_stays_text(files):
    page = Page(files["report.html"].decode())
    assert NAME in page.text
    assert "script" not in page.tags
    assert not any(b"=1+1" in data for path, data in files.items() if path.endswith(".csv"))


def test_the_same_measurements_give_the_same_bytes(files, measurements, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")  # what matplotlib takes for the time
    with matplotlib.rc_context({"font.size": 20, "savefig.bbox": "tight"}):
        assert render(analyse(measurements)) == files


def test_one_imported_lattice_a_point_gives_reasons_and_no_nan(measurements):
    def first_block(point):
        keep, sums = np.arange(64) == 0, point.observables
        sums = Blocks(sums.counts * keep, {name: keep * s for name, s in sums.sums.items()})
        return Point(point.size, point.control, sums, Blocks(sums.counts, {}), None)

    study = Study(imported=["mine"], dim=2, dann={"enabled": False})
    points = [first_block(point) for point in measurements.points if point.size == 12]
    snapshots = [Snapshot(4.0, np.ones((12, 12), np.int8), None)]
    files = render(analyse(Measurements(study, points, measurements.pca[:1], snapshots=snapshots)))
    estimates = json.loads(files["results.json"])["estimates"]
    assert all(found["threshold"] is None for found in estimates.values())
    assert "too few lattices" in estimates["pca"]["reason"]
    assert "switched off" in estimates["dann"]["reason"]
    text = Page(files["report.html"].decode()).text
    assert estimates["wrapping"]["reason"] in text
    assert "4.475" not in text
    assert not re.search(rb"\bnan\b", files["tables/observables.csv"] + text.encode())


@pytest.mark.parametrize(
    ("changes", "pca", "wrapping"),
    [
        ({}, "paper: 4.475(4)", None),
        ({"input": "largest-minority"}, None, None),
        ({"field": 0.1, "clusters": "fk"}, None, None),
        ({"bond_probability": 0.5, "dim": 2}, None, None),
        ({"clusters": "fk"}, "known: 4.511523", "known: 4.511523"),
        ({"dim": 2}, "known: 2.269185", "known: 2.269185"),
        ({"dim": 2, "imported": ["mine"], "sizes": [], "scan": None, "refine": []}, None, None),
        (SITE, "known: 0.3116077(2)", "known: 0.3116077(2)"),
    ],
)
def test_only_values_of_the_same_system_are_shown(changes, pca, wrapping):
    notes = references(make_study(**changes))
    assert [notes.get(name, {}).get("threshold") for name in ("pca", "wrapping")] == [pca, wrapping]


def test_results_are_read_back_from_a_folder(files, analysis, tmp_path):
    with pytest.raises(NotFoundError, match=r"results\.json"):
        load(tmp_path)
    for path, data in files.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(data)
    results = load(tmp_path)
    assert results.estimates.pca.threshold == analysis["pca"].threshold
    assert results.estimates.pca.pearson == analysis["pca"].pearson
    assert results.report.read_bytes() == files["report.html"]
    assert Study(**results.to_dict()["study"]) == analysis.measurements.study
    header, table = estimates_table(results.to_dict())
    assert table[0][:3] == ["Wrapping", "threshold", str(analysis["wrapping"].threshold)]
    assert results.answer.threshold == analysis["wrapping"].threshold
    assert repr(results).startswith(f"Answer: the threshold is T = {results.answer.threshold}")
    assert {len(row) for row in table} == {len(header)}
    cell = Page(results._repr_html_())
    assert NAME in cell.text
    assert len(cell.addresses) == 3


def test_results_are_light_to_import():
    code = "import sys, spinperc_flows.results; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "prefect", "scipy", "numba"} & set(loaded)
