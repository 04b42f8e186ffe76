"""Rows may be flat lattices, stacked frames or an image."""

import re

import numpy as np
import pytest

from spinperc_core.errors import InputError
from tests.files.helpers import random_spins, read


@pytest.fixture
def text(tmp_path):
    def write(frames, between="", separator=" "):
        blocks = ("".join(separator.join(map(str, row)) + "\n" for row in f) for f in frames)
        (tmp_path / "a.txt").write_text(between.join(blocks))
        return tmp_path / "a.txt"

    return write


@pytest.mark.parametrize("size", [4, 10, 16])
@pytest.mark.parametrize("between", ["\n", "\n\n", "# sweep 100\n", ",,,\n"])
def test_blank_lines_and_comments_part_frames(text, size, between):
    frames = random_spins(3, size, size)
    np.testing.assert_array_equal(read(text(frames, between))[0], frames)
    np.testing.assert_array_equal(read(text((frames > 0) * 1, between, ""))[0], frames)


def test_text_that_can_only_be_frames(text):
    frames = random_spins(3, 10, 10)
    np.testing.assert_array_equal(read(text(frames))[0], frames)


def test_cubes_in_text(text):
    cubes = random_spins(2, 4, 4, 4)
    np.testing.assert_array_equal(read(text(cubes.reshape(2, 16, 4), "\n"))[0], cubes)
    planes = text(cubes.reshape(8, 4, 4), "\n")
    with pytest.raises(InputError, match=r"8 lattices of 4×4 \(--dim 2\) or 2 lattices of 4×4×4"):
        read(planes)
    np.testing.assert_array_equal(read(planes, dim=3)[0], cubes)


@pytest.mark.parametrize("form", ["text", "npy"])
@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((48, 16), "48 lattices of 4×4 .* or 3 lattices of 16×16"),
        ((256, 16), "or 16 lattices of 16×16 .* or one lattice of 16×16×16"),
        ((640, 64), "640 lattices of 8×8 .* or 640 lattices of 4×4×4 .* or 10 lattices of 64×64"),
        ((20, 36), r"20 lattices of 6×6 .* or one 20×36 image \(--shape 20x36\)"),
        ((40, 27), "40 lattices of 3×3×3 .* or one 40×27 image"),
    ],
)
def test_each_option_that_a_refusal_names_gives_its_reading(text, tmp_path, form, shape, message):
    rows = random_spins(*shape)
    np.save(tmp_path / "a.npy", rows)
    path = text([rows]) if form == "text" else tmp_path / "a.npy"
    with pytest.raises(InputError, match=message) as refusal:
        read(path)
    choices = re.findall(r"of (\d+)[×\d]+ \(--dim (\d)(?: --size (\d+))?\)", str(refusal.value))
    assert choices
    for side, dim, size in choices:
        spins, _ = read(path, dim=int(dim), size=int(size) if size else None)
        np.testing.assert_array_equal(spins, rows.reshape(-1, *[int(side)] * int(dim)))


def test_rectangles_are_not_cut_into_lattices(text, tmp_path):
    with pytest.raises(InputError, match="one 20×36 image"):
        read(text(random_spins(1, 20, 36)), dim=2)
    for shape in ((31, 20, 36), (2, 5, 10), (3, 20, 10)):
        with pytest.raises(InputError, match="{} images of {}×{}".format(*shape)):
            read(text(random_spins(*shape), "\n"))
    np.save(tmp_path / "a.npy", random_spins(30, 10))
    with pytest.raises(InputError, match=r"--size 10\) or one 30×10 image"):
        read(tmp_path / "a.npy")
    np.savez(tmp_path / "a.npz", image=random_spins(20, 36), y=range(20), x=range(36))
    with pytest.raises(InputError, match="one 20×36 image"):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize("size", [10, 16])
def test_a_frame_that_was_cut_short(text, size):
    frames = random_spins(20, size, size)
    with pytest.raises(InputError, match=f"frames of {size} rows, of which one has 7"):
        read(text([*frames[:-1], frames[-1, :7]], "\n"))


def test_flat_lattices_that_need_no_option(text, tmp_path):
    rows = random_spins(48, 16)
    np.savez(tmp_path / "a.npz", x=rows, y=np.zeros((48, 1)))
    assert read(tmp_path / "a.npz")[0].shape == (48, 4, 4)
    assert read(text([[["T", *"s" * 16], *([2, *row] for row in rows)]]))[0].shape == (48, 4, 4)
    assert read(text(random_spins(1, 300, 36)))[0].shape == (300, 6, 6)
    assert read(text(random_spins(5, 1, 36), "\n"))[0].shape == (5, 6, 6)
