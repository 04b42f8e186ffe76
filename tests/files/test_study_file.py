import numpy as np
import pytest

from spinperc_core.errors import InputError
from spinperc_flows.study_file import load_study, preset_names, study_toml

CLEAN = """
sizes = [8, 12, 16]
algorithm = "swendsen-wang"
[scan]
start = 4.0
stop = 5.0
step = 0.1
[[refine]]
start = 4.2
stop = 4.4
step = 0.02
[dann]
batch_size = 32
"""


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "mine.toml"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [CLEAN.upper(), "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("_", "-")],
)
def test_spelling_does_not_change_the_study(write, text):
    clean = load_study(write(CLEAN))
    assert (clean.name, clean.algorithm, clean.dann.batch_size) == ("mine", "swendsen-wang", 32)
    assert load_study(write(text)) == clean


def test_overrides_take_toml_values_dotted_keys_and_bare_words(write):
    settings = ["sizes=[6,8,10]", "DANN.steps = 50", "clusters=FK", "name=2027", "scan.step=0.25"]
    study = load_study(write(CLEAN), settings)
    assert (study.sizes, study.clusters, study.name) == ([6, 8, 10], "fk", "2027")
    assert (study.dann.steps, study.dann.batch_size) == (50, 32)
    assert study.scan.values() == [4, 4.25, 4.5, 4.75, 5]
    changed = load_study(study, {"sizes": np.array([6, 7, 8]), "dann": {"members": 3}})
    assert (changed.sizes, changed.dann.members, changed.dann.steps) == ([6, 7, 8], 3, 50)
    assert load_study({"imported": "Mine"}).imported == ["Mine"]


def test_resolved_studies_round_trip(write):
    odd = load_study(write(CLEAN), {"name": '=<b>"a/b"</b>\né', "pca.window.low": 4.1,
                                    "pca.window.high": 4.9})  # fmt: skip
    for study in (odd, *map(load_study, preset_names())):
        assert load_study(write(study_toml(study))) == study


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sampels=100", "did you mean 'samples'"),
        ("dann.step=100", "did you mean 'dann.steps'"),
        ("dann.seed=3", "did you mean 'seed', above the first"),
        ("members=3", "did you mean 'dann.members'"),
        ("zzz=1", "the choices are name, seed"),
        ("scan.start=0", "scan.start: temperature must be above 0"),
        ("scan.stop=3", "scan: stop .* is below start"),
        ("scan=3", "scan: it should be a table"),
        ("sizes=[8,12]", "^sizes: extrapolation needs"),
        ("sizes=8,12,16", "sizes: it should be a valid list"),
        ("sizes=[8,12,1.5]", r"sizes\[2\]"),
        ("sizes=[4,8,12]", "sizes: the network takes"),
        ("seed=true", "seed: it cannot be true"),
        ("field=nan", "field: it should be a finite"),
        ("algorithm=wolf", "algorithm: it should be .*'wolff'"),
        ("pca.window.low=4", "pca.window.high: it is missing"),
        ("samples", "KEY=VALUE"),
    ],
)
def test_a_bad_field_is_named(write, setting, message):
    with pytest.raises(InputError, match=message):
        load_study(write(CLEAN), [setting])


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("seed = 1\nSEED = 2", "utf-8", "seed is given twice"),
        ("seed = 1\nsizes 8", "utf-8", "not valid TOML.*line 2"),
        (CLEAN, "utf-16", "save it as UTF-8"),
        ("#" * (2 << 20), "utf-8", "too large"),
    ],
    ids=["twice", "syntax", "utf-16", "huge"],
)
def test_a_bad_file_is_refused(write, text, encoding, message):
    with pytest.raises(InputError, match=message):
        load_study(write(text, encoding))


def test_the_nearest_preset_is_suggested(tmp_path, monkeypatch):
    monkeypatch.setattr("spinperc_flows.study_file.PRESETS", tmp_path)
    (tmp_path / "paper.toml").write_text(CLEAN)
    assert load_study("Paper").name == "paper"
    with pytest.raises(InputError, match="did you mean 'paper'"):
        load_study("papre")
