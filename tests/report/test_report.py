import io
import json
import re
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pandas
import pytest

from spinperc_core.blocks import Blocks
from spinperc_flows import estimators
from spinperc_flows.analysis.order import FIRST, Order
from spinperc_flows.estimators import analyse
from spinperc_flows.measurements import Measurements, Point, Snapshot
from spinperc_flows.report import MAIN_FIGURES, output_of, render
from spinperc_flows.report.page import short_toml
from spinperc_flows.report.references import references
from spinperc_flows.results import estimates_table
from spinperc_flows.study import Study
from spinperc_flows.study_file import load_study, preset_names
from spinperc_scaling.checks import Check
from spinperc_scaling.corrections import NONE, typical
from spinperc_scaling.curves import Curves
from spinperc_scaling.cuts import Cut
from spinperc_scaling.estimate import Estimate
from spinperc_scaling.form import Form, Unknowns
from spinperc_scaling.frame import Frame
from spinperc_scaling.result import Collapse
from tests.analysis.synthetic import NU, THRESHOLD, make_study, wrapping_chance
from tests.files.helpers import spinperc
from tests.report.reading import NAME, Page, rows

PAPERS_TITLE = "three-dimensional Ising model with machine learning"
SITE = {"model": "site", "scan": {"start": 0.2, "stop": 0.4, "step": 0.05}, "refine": []}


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


def test_the_opening_sentence_has_the_system_the_range_the_answer_and_the_failures(analysis):
    failure = Check("steady crossings", False, 1.0, "they move", "add larger values to sizes")
    opening = output_of(replace(analysis, checks=[*analysis.checks, failure])).results["summary"]
    assert opening.startswith(f"For {analysis.measurements.study.system.description}, ")
    assert "L from 12 to 28 and T from 3.52 to 5.52" in opening
    assert f"is T = {analysis.answer.threshold}, with ν = {analysis.answer.nu};" in opening
    assert opening.endswith("checks fails: steady crossings.")
    assert ". " not in opening


def test_the_crossing_shows_the_fitted_function_and_marks_the_fitted_points(files, analysis):
    table, fit = pandas.read_csv(io.BytesIO(files["tables/wrapping.csv"])), analysis["wrapping"]
    (chosen,) = (trial for trial in fit.collapse.stability if trial.role == "chosen")
    marks = table[table.panel == "a"].fitted
    assert marks.sum() == chosen.points < len(marks)
    for form in fit.collapse.fitted.by_size():
        drawn = table[table.series == f"L = {form.size[0]:g}, fit"]
        assert len(drawn) > 10
        assert np.allclose(drawn.wrapping_probability, np.interp(drawn["T"], form.x, form.y))


def test_the_drawn_function_leaves_the_residuals_of_its_fit():
    """With a correction to scaling. A twentieth of an error allows for the drawn line's corners."""
    size, x = (each.ravel() for each in np.meshgrid([12, 16, 20, 28], np.linspace(4.2, 4.4, 21)))
    y = wrapping_chance(size, x, 1.0) + np.random.default_rng(0).normal(0, 0.01, len(x))
    table, unknowns = Curves.of(size, x, y, np.full(len(x), 0.01)), Unknowns(True, True, False)
    frame = Frame.of(table, THRESHOLD, 1 / NU, 0)
    cut = Cut.of(table, frame, 12, 1.5)
    corrected, bare = (Form(frame, unknowns, cut, each).fit() for each in (typical(1), NONE))
    lines = Form.curves(frame, unknowns, corrected).by_size()
    pairs = zip(cut.curves.by_size(), lines, strict=True)
    misses = np.concatenate([(own.y - np.interp(own.x, f.x, f.y)) / own.error for own, f in pairs])
    assert np.abs(misses - corrected.residuals).max() < 0.05 < np.abs(misses - bare.residuals).max()


def test_a_wide_scan_gets_a_view_of_its_transition(files):
    shown = [float(row["T"]) for row in rows(files["tables/cluster_transition.csv"])]
    assert 4.1 < min(shown) < THRESHOLD < max(shown) < 4.5


def test_every_column_of_every_table_is_named_and_holds_numbers_or_words(files):
    words = {"panel", "series", "picture", "estimator", "quantity", "note", "name", "detail"}
    words |= {"advice", "role", "source", "choice", "reason", "device", "updates"}
    for path in (path for path in files if path.endswith(".csv")):
        table = pandas.read_csv(io.BytesIO(files[path]))
        assert all(name.isidentifier() for name in table), path
        assert not {"x", "y"} & set(table), path
        assert set(table.select_dtypes(exclude=["number", "bool"])) <= words, path


def test_no_pdf_has_a_type_3_font(files):
    fonts = {
        kind
        for path, data in files.items()
        if path.endswith(".pdf")
        for kind in re.findall(rb"/Subtype /(\w*Type\d)", data)
    }
    assert fonts == {b"Type0", b"CIDFontType2"}


@pytest.mark.parametrize("preset", preset_names())
def test_the_study_on_the_page_is_the_one_that_ran(preset):
    study = load_study(preset, {"name": NAME})
    assert load_study(tomllib.loads(short_toml(study))) == study


def test_several_thresholds_are_rows_after_the_answer(files):
    results = json.loads(files["results.json"])
    several = [Estimate(2.0, 0.1).to_dict(), Estimate(3.0, 0.5).to_dict()]
    found = {"thresholds": several, "threshold": None, "reason": None, "sizes": []}
    results["estimates"] = {"two": found} | results["estimates"]
    _, table = estimates_table(results)
    assert table[0][:2] == ["Wrapping", "threshold"]
    assert [row[1:3] for row in table if row[0] == "Two"] == [
        ["threshold 1", "2.00(10)"],
        ["threshold 2", "3.0(5)"],
    ]


def test_a_first_order_transition_drops_only_the_check_of_nu():
    checks = [Check("enough samples", True, 0.1, "fine"), Check("other", False, 1.0, "ν is odd")]
    fit = Collapse(Estimate(1, 0.1), Estimate(0.4, 0.1), checks=checks)
    assert Order(FIRST, "it is of first order").without_nu(fit).checks == checks[1:]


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
    files = render(analyse(replace(measurements, pca=[], dann=[], snapshots=[])))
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
    assert "Ising" not in text.replace(PAPERS_TITLE, "")
    assert "was fitted" not in text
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


def test_results_are_light_to_import():
    code = "import sys, spinperc_flows.results; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "prefect", "scipy", "numba"} & set(loaded)
