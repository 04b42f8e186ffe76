import pytest

from spinperc.api.output_folder import OutputFolder
from spinperc_core.errors import InputError

FILES = {"report.html": b"page", "figures/a.png": b"a"}


def folder(path, key="catalog/1.json"):
    return OutputFolder(path, "name", key)


def test_a_study_replaces_its_own_files_and_no_others(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    folder(tmp_path).write(FILES)
    (tmp_path / "figures/mine.png").write_text("mine")
    folder(tmp_path).write({"report.html": b"new"})
    visible = {p.name: p.read_text() for p in tmp_path.rglob("[a-z]*.*")}
    assert visible == {"notes.txt": "mine", "mine.png": "mine", "report.html": "new"}
    (tmp_path / "figures/a.png").write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        folder(tmp_path).write(FILES)


def test_another_studys_folder_is_refused(tmp_path):
    folder(tmp_path).write(FILES)
    with pytest.raises(InputError, match="another study"):
        folder(tmp_path, "catalog/2.json").write({"report.html": b"other"})
    assert (tmp_path / "report.html").read_bytes() == b"page"


@pytest.mark.parametrize("name", ["study.toml", "report.html", "tables"])
def test_the_users_own_file_is_refused_before_any_work(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        folder(tmp_path).check()


def test_an_edited_report_is_kept(tmp_path):
    folder(tmp_path).write(FILES)
    (tmp_path / "report.html").write_text("edited")
    with pytest.raises(InputError, match="was changed"):
        folder(tmp_path).write(FILES)


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Not a directory"):
        folder(tmp_path / "file").check()


def test_default_folders_differ_and_stay_below_the_working_one():
    first, second = (OutputFolder(None, "../=a/b", f"catalog/{key}.json").path for key in "12")
    assert first != second
    assert first.parts == ("spinperc-runs", "a-b-1")
