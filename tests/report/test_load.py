"""A finished study in a notebook: load, refit and compare."""

import io
import json
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.typing import NDArray

import spinperc
from spinperc_core.errors import InputError, NotFoundError
from spinperc_core.v1.common_pb2 import Progress
from spinperc_flows.archive import pack, unpack
from spinperc_flows.study import Study
from tests.analysis.synthetic import NU, THRESHOLD
from tests.fss.synthetic import pull
from tests.report.reading import NAME, Page


@pytest.fixture(scope="module")
def results(folder):
    return spinperc.load(folder)


@pytest.fixture(scope="module")
def refit(results):
    return results.refit(min_size=16, window=0.08, nu=NU)


def test_results_are_read_back_from_a_folder(results, files, analysis):
    assert results.answer.threshold == analysis["wrapping"].threshold
    assert results.estimates.pca.threshold == analysis["pca"].threshold
    assert results.estimates.pca.pearson == analysis["pca"].pearson
    assert results.report.read_bytes() == files["report.html"]
    assert Study(**results.to_dict()["study"]) == analysis.measurements.study
    assert repr(results).startswith(f"Answer: the threshold is T = {results.answer.threshold}")
    cell = Page(results._repr_html_())
    assert NAME in cell.text
    assert len(cell.addresses) == 3


def test_observables_and_curves_are_data_frames(results, analysis):
    for table, column, curve in [
        (results.observables, "binder", analysis.observables["binder"][20]),
        (results.curves, "wrapping", analysis["wrapping"].curves[20]),
        (results.curves, "dann", analysis["dann"].curves[20]),
    ]:
        found = table[table["size"] == 20][["control", column, f"{column}_error"]]
        assert np.allclose(found.to_numpy().T, [curve.x, curve.y, curve.error])
    assert results.tables["estimates"].value[0] == pytest.approx(results.answer.threshold.value)


def test_every_figure_is_a_matplotlib_figure_of_the_same_data(results, files, analysis):
    drawn = {path[len("figures/") : -len(".png")] for path in files if path.endswith(".png")}
    assert results.figures.keys() == drawn
    assert all(isinstance(figure, Figure) for figure in results.figures.values())
    figure = results.figures["wrapping"]
    (line,) = (line for line in figure.axes[0].lines if line.get_label() == "L = 28")
    assert np.array_equal(line.get_ydata(), analysis["wrapping"].curves[28].y)
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert b"/CIDFontType2" in pdf.getvalue() and b"/Type3" not in pdf.getvalue()


def test_a_refit_with_no_choice_gives_the_studys_own_results(results, home):
    assert results.refit().to_dict() == results.to_dict()
    assert not home.exists()


def test_a_refit_holds_its_choices(refit, results):
    fit = refit.estimates.wrapping.collapse
    assert (fit.min_size, fit.window) == (16, 0.08)
    assert (refit.answer.nu.value, refit.answer.nu.total) == (pytest.approx(NU), 0)
    assert set(refit.observables["size"]) == {16, 20, 28}
    assert [each.size for each in refit.estimates.dann.sizes] == [16, 20, 28]
    assert refit.answer.threshold != results.answer.threshold
    found = refit.answer.threshold
    assert abs(pull(found, THRESHOLD)) < 3 < abs(pull(found, THRESHOLD + 0.03))
    assert f"ν = {NU} (held fixed)" in repr(refit)


def test_a_saved_refit_says_what_it_is_and_overwrites_nothing(refit, folder, tmp_path):
    with pytest.raises(InputError, match="another study's"):
        refit.save(folder)
    saved = refit.save(tmp_path / "refit")
    assert saved.to_dict() == refit.to_dict()
    text = Page(saved.report.read_text()).text
    assert "refitted with min_size = 16, window = 0.08, nu = 0.88" in text
    assert ".refit(min_size=16.0, window=0.08, nu=0.88)" in text
    assert len(saved.measurements.points) == len(spinperc.load(folder).measurements.points)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"min_size": 20}, "leaves 2 of 12, 16, 20, 28"),
        ({"window": -1}, "window must be one number above 0"),
        ({"nu": "0.88"}, "nu must be one number"),
        ({"max_size": float("nan")}, "leaves 0"),
    ],
)
def test_a_refit_refuses_what_it_cannot_hold(results, choices, message):
    with pytest.raises(InputError, match=message):
        results.refit(**choices)


def test_several_studies_share_a_plot(results, refit, folder):
    (axes,) = spinperc.compare({"all": folder, "$cut": refit}, "binder", sizes=[12, 28]).axes
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert labels == ["all, L = 12", "all, L = 28", r"\$cut, L = 28"]
    table = results.observables
    assert np.array_equal(axes.containers[0][0].get_ydata(), table[table["size"] == 12].binder)
    assert spinperc.compare([results, refit])._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="has no 'bindr'; it has energy"):
        spinperc.compare([results], "bindr")


def test_a_folder_that_is_not_whole_is_named(folder, tmp_path):
    with pytest.raises(NotFoundError, match=r"results\.json"):
        spinperc.load(tmp_path)
    shutil.copy(folder / "results.json", tmp_path)
    with pytest.raises(NotFoundError, match=r"holds no measurements\.npz"):
        spinperc.load(tmp_path).refit()
    whole = (folder / "measurements.npz").read_bytes()
    for data in (b"", whole[: len(whole) // 2], whole[:5000] + bytes(64) + whole[5064:]):
        (tmp_path / "measurements.npz").write_bytes(data)
        with pytest.raises(InputError, match="is damaged"):
            spinperc.load(tmp_path).refit()
    (tmp_path / "results.json").write_text(json.dumps({"answer": None, "format": 99}))
    with pytest.raises(InputError, match="a later version"):
        spinperc.load(tmp_path)


@dataclass(frozen=True)
class Fit:
    accuracy: dict[float, NDArray[np.float64]]
    messages: dict[int, Progress]
    limits: tuple[float, float] | None


def test_the_archive_takes_any_dataclass_of_arrays_and_messages():
    fit = Fit({-0.1: np.eye(2), 1e-7: np.empty(0)}, {8: Progress(done=3, total=4)}, (0.5, np.inf))
    (back,) = unpack(pack([fit]), list[Fit], "it")
    assert (back.messages, back.limits) == (fit.messages, fit.limits)
    assert back.accuracy.keys() == fit.accuracy.keys()
    assert all(np.array_equal(back.accuracy[x], each) for x, each in fit.accuracy.items())
