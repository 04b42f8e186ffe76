"""Each kind of file that people publish gives the lattices that went into it."""

import gzip
import json
import pickle
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat

import spinperc as api
from spinperc_core.errors import InputError
from tests.files.helpers import random_spins, read, spinperc

SPINS = random_spins(4, 6, 6)
BOXES = random_spins(3, 5, 7)
VOLUME = random_spins(1, 12, 5, 7)
LABELS = np.random.default_rng(1).integers(0, 5, (4, 6, 6))
TEMPERATURES = [1.5, 1.5, 3.0, 2.25]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("spinperc.files.lattices.BATCH_LATTICES", 3)


def saved(array, name="a.npy"):
    np.save(name, array)
    return Path(name)


def text(rows, header="", name="a.txt", delimiter=" "):
    np.savetxt(name, rows, "%g", delimiter, header=header, comments="")
    return Path(name)


def written(content, name):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def picture(spins):
    return Image.fromarray(np.uint8(255) * (spins > 0))


def image(picture, name="a.png", **options):
    picture.save(name, **options)
    return Path(name)


def tiff(pages, **options):
    first, *others = map(picture, pages)
    return image(first, "a.tif", save_all=True, append_images=others, **options)


def slices(volume):
    Path("scan").mkdir(exist_ok=True)
    return sorted(image(picture(page), f"scan/z{z}.png") for z, page in enumerate(volume))


def matlab(**variables):
    savemat("a.mat", variables, do_compression=True)
    return Path("a.mat")


def matlab_7_3(spins):
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        file["spins"] = spins.T
    with Path("a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return Path("a.mat")


def sites(spins):
    """A row for each: its indices, and its value."""
    return np.column_stack([*np.indices(spins.shape).reshape(spins.ndim, -1), spins.ravel()])


def shuffled(rows):
    return np.random.default_rng(0).permutation(rows)


def with_extras():
    table = pd.DataFrame(SPINS.reshape(4, -1)).add_prefix("spin_")
    table.assign(phase="ordered", Mag=0.5, chi=1).to_csv("a.csv")
    return Path("a.csv")


def sorted_by_name():
    pd.DataFrame(SPINS.reshape(4, -1)).add_prefix("s").sort_index(axis=1).to_csv("a.csv")
    return Path("a.csv")


def with_remarks():
    pd.DataFrame(sites(BOXES[0]), columns=["row", "col", "s"]).assign(note="ok").to_csv("a.csv")
    return Path("a.csv")


KINDS = {
    "0 and 255": (lambda: saved(np.uint8(255) * (SPINS > 0)), {}, SPINS),
    "1 and 2": (lambda: saved(1 + (SPINS > 0)), {}, SPINS),
    "halves": (lambda: text(SPINS.reshape(4, -1) / 2), {}, SPINS),
    "-1 in a byte": (lambda: saved(SPINS.astype(np.uint8)), {}, SPINS),
    "pores are 0": (lambda: saved(SPINS < 0), {"occupied": 0}, SPINS),
    "one label of several": (lambda: saved(LABELS), {"occupied": 3}, 2 * (LABELS == 3) - 1),
    "labels": (lambda: saved(np.asfortranarray(LABELS)), {}, LABELS),
    "labels from 1": (lambda: text(LABELS.reshape(4, -1) + 1), {}, LABELS),
    "labels as greys": (lambda: saved(LABELS * 60), {"states": 5}, LABELS),
    "spin 1": (lambda: saved(LABELS % 3 - 1), {"states": 3}, LABELS % 3 - 1),
    "boxes": (lambda: saved(BOXES), {"dim": 2}, BOXES),
    "boxes in proportion": (lambda: saved(SPINS[:, :2, :4]), {"aspect": "1,2"}, SPINS[:, :2, :4]),
    "flat, in proportion": (
        lambda: saved(BOXES.reshape(3, -1), "L5.npy"),
        {"aspect": "5,7", "pattern": "L{L}"},
        BOXES,
    ),
    "one box": (lambda: saved(VOLUME[0]), {"dim": 3}, VOLUME),
    "flat boxes": (lambda: saved(BOXES.reshape(3, -1)), {"shape": "5x7"}, BOXES),
    "stacked boxes": (lambda: text(BOXES.reshape(-1, 7)), {"shape": "5x7"}, BOXES),
    "stacked slices": (lambda: text(VOLUME.reshape(-1, 7)), {"shape": "12x5x7"}, VOLUME),
    "packed boxes": (
        lambda: saved(np.packbits(BOXES > 0, axis=-1)),
        {"shape": "5x7", "packed": "big"},
        BOXES,
    ),
    "named columns": (with_extras, {}, SPINS),
    "columns sorted by name": (sorted_by_name, {}, SPINS),
    "coordinates in another order": (
        lambda: text(sites(BOXES[0])[:, ::-1], "s y x"),
        {},
        BOXES[:1],
    ),
    "coordinates and remarks": (with_remarks, {}, BOXES[:1]),
    "unnamed columns": (
        lambda: text(np.c_[range(4), SPINS.reshape(4, -1), [-72.5] * 4]),
        {"ignore": "1,-1"},
        SPINS,
    ),
    "one a line": (lambda: text(SPINS[0].ravel(), "spin"), {}, SPINS[:1]),
    "several, one a line": (lambda: text(SPINS.ravel()), {"size": 6}, SPINS),
    "coordinates": (lambda: text(shuffled(sites(BOXES[0])) + np.r_[1, 1, 0]), {}, BOXES[:1]),
    "centres": (lambda: text(sites(SPINS[0]) * [0.1, 0.1, 1] + [0.05, 0.05, 0]), {}, SPINS[:1]),
    "coordinates of frames": (lambda: text(sites(BOXES)[:, 1:]), {}, BOXES),
    "numbered frames": (lambda: text(sites(BOXES), "step i j s"), {}, BOXES),
    "value first": (lambda: text(sites(VOLUME[0])[:, [3, 0, 1, 2]], "m x y z"), {}, VOLUME),
    "labels by coordinates": (lambda: text(sites(LABELS)), {"dim": 2}, LABELS),
    "PNG": (lambda: image(picture(BOXES[0])), {}, BOXES[:1]),
    "1-bit PNG": (lambda: image(picture(BOXES[0]).convert("1")), {}, BOXES[:1]),
    "colour PNG": (lambda: image(picture(BOXES[0]).convert("RGBA")), {}, BOXES[:1]),
    "palette PNG": (lambda: image(picture(BOXES[0]).quantize(2)), {}, BOXES[:1]),
    "TIFF frames": (lambda: tiff(BOXES), {"dim": 2}, BOXES),
    "TIFF volume": (lambda: tiff(VOLUME[0], compression="tiff_lzw"), {"dim": 3}, VOLUME),
    "folder of slices": (lambda: slices(VOLUME[0])[0].parent, {"dim": 3}, VOLUME),
    "MATLAB": (lambda: matlab(run={"spins": SPINS > 0, "note": "hot"}, E=[1, 2]), {}, SPINS),
    "MATLAB's order": (lambda: matlab(s=SPINS.transpose(1, 2, 0)), {"samples_last": True}, SPINS),
    "MATLAB 7.3": (lambda: matlab_7_3(SPINS), {}, SPINS),
    "bytes": (lambda: written((SPINS > 0).tobytes(), "a.raw"), {"size": 6}, SPINS),
    "signed bytes": (lambda: written(VOLUME.tobytes(), "a.bin"), {"shape": "12x5x7"}, VOLUME),
    "raw floats": (
        lambda: written(SPINS.astype(">f4").tobytes(), "a.dat"),
        {"size": 6, "dtype": ">f4"},
        SPINS,
    ),
}


@pytest.mark.parametrize(("make", "options", "spins"), KINDS.values(), ids=KINDS)
def test_each_kind_gives_its_lattices(make, options, spins):
    np.testing.assert_array_equal(read(make(), **options)[0], spins)


def test_slices_are_stacked_by_their_numbers_and_none_may_be_missing():
    paths = slices(VOLUME[0])
    assert paths[2].name == "z10.png"
    np.testing.assert_array_equal(read(*paths, dim=3)[0], VOLUME)
    with pytest.raises(InputError, match=r"missing between z2\.png and z4\.png"):
        read(*(path for path in paths if path.name != "z3.png"), dim=3)


def test_all_files_share_their_states():
    frozen, hot = saved(0 * LABELS + 1, "frozen.npy"), saved(LABELS + 1, "hot.npy")
    np.testing.assert_array_equal(read(frozen, hot)[0], np.r_[0 * LABELS, LABELS])
    np.testing.assert_array_equal(read(saved(SPINS), saved(SPINS > 0, "b.npy"))[0], [*SPINS] * 2)


REFUSALS = {
    "frames or slices": (lambda: tiff(BOXES), {}, r"5×7 \(--dim 2\) or one .* 3×5×7 \(--dim 3\)"),
    "boxes": (lambda: saved(BOXES), {}, "--shape 5x7; .*--shape 3x5x7"),
    "wrong box": (lambda: saved(BOXES), {"shape": "7x5"}, "does not fit --shape 7x5"),
    "samples last": (lambda: matlab(s=random_spins(6, 6, 5)), {"dim": 2}, "--samples-last"),
    "one column": (lambda: text(SPINS.ravel()), {}, r"12×12 .* or 4 lattices of 6×6"),
    "a bad first value": (lambda: written("s\nn/a\n" + "1\n" * 35, "a"), {}, "above line 3"),
    "no values": (lambda: written("x,y,s\n" + "0,1,\n" * 7, "a"), {}, r"\(7, 2\) does not fit"),
    "a site missing": (lambda: text(sites(LABELS[0] % 2)[1:]), {}, "span 6×6 sites, but its 35"),
    "occupied sites alone": (lambda: text(np.argwhere(SPINS[0] > 0), "x y"), {}, "no values"),
    "a row missing": (lambda: text(np.delete(sites(SPINS[0]), range(6, 12), 0)), {}, "evenly"),
    "grey": (lambda: saved(np.random.default_rng(0).random((4, 6, 6))), {}, "--above or --below"),
    "a stray label": (lambda: saved(np.where(LABELS == 4, 7, LABELS)), {}, "holds 7 .*--states"),
    "labels with empty space": (lambda: saved(LABELS), {"zero": "empty"}, "--occupied"),
    "channels": (lambda: tiff(BOXES, description="ImageJ=1\nchannels=3"), {}, "one channel"),
    "cut image": (lambda: written(tiff(BOXES).read_bytes()[:50], "b.tif"), {}, "cannot read"),
    "cut MATLAB": (lambda: written(matlab(s=SPINS).read_bytes()[:-9], "b.mat"), {}, "truncated"),
    "raw, no size": (lambda: written(SPINS.tobytes(), "a.raw"), {}, "--size or --shape"),
    "raw, wider": (
        lambda: written((SPINS > 0).astype(np.int32).tobytes(), "a.raw"),
        {"size": 6},
        "--dtype",
    ),
    "raw cube": (lambda: written(random_spins(216).tobytes(), "a.raw"), {"size": 6}, "--dim 3"),
    "binary": (lambda: written((SPINS > 0).tobytes(), "a.dat"), {}, "raw bytes, give --dtype"),
    "spreadsheet": (lambda: written(b"PK\3\4", "a.xlsx"), {}, "save the sheet as CSV"),
    "NetCDF": (lambda: written(b"CDF\1\0\0", "a.nc"), {}, "NetCDF 3, which is not read"),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("make", "options", "message"), REFUSALS.values(), ids=REFUSALS)
def test_what_is_ambiguous_or_unread_is_named(make, options, message):
    with pytest.raises(InputError, match=message):
        read(make(), **options)


def refusal(path):
    with pytest.raises(InputError) as refused:
        read(path)
    return str(refused.value)


PACKED = np.packbits(SPINS.reshape(4, -1) > 0, axis=1)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda: written(pickle.dumps(PACKED), "a.pkl"), {"packed": "big", "size": 6}),
        (lambda: written(pickle.dumps(PACKED.ravel()), "a.pkl"), {"packed": "big", "size": 6}),
        (lambda: written(pickle.dumps(list(SPINS)), "it's.pkl"), {}),
        (lambda: saved(np.fromiter(SPINS, object)), {}),
        (lambda: written(json.dumps(SPINS.tolist()), "a.json"), {}),
    ],
)
def test_the_python_in_a_refusal_makes_a_file_that_is_read(make, options):
    exec(refusal(make()).rpartition(": ")[2], {"numpy": np, "json": json})
    np.testing.assert_array_equal(read(Path("lattices.npy"), **options)[0], SPINS)


def test_a_compressed_file_names_its_unpacker():
    path = written(gzip.compress(saved(SPINS).read_bytes()), "b.npy.gz")
    subprocess.run([refusal(path).split()[-1], path], check=True)
    np.testing.assert_array_equal(read(Path("b.npy"))[0], SPINS)


@pytest.mark.parametrize(
    ("make", "key"),
    [
        (lambda: written("1.5\n1.5\n3\n2.25\n", "T"), None),
        (lambda: written("\ufeffRun 3\r\nT\r\n1.5,\r\n1.5,\r\n\r\n3,\r\n2.25,\r\n", "T"), None),
        (lambda: written("1.5, 1.5, 3, 2.25", "T"), None),
        (lambda: written("n;Temperature (K)\n0;1,5\n1;1,5\n2;3\n3;2,25\n", "T"), None),
        (lambda: written("file,T\na,1.5\nb,1.5\nc,3\nd,2.25\n", "T"), None),
        (lambda: written("".join(f"{v}\n" for v in ["1/T", *1 / np.r_[TEMPERATURES]]), "T"), None),
        (lambda: text(np.c_[range(4), TEMPERATURES], name="T"), "2"),
        (lambda: saved(np.float32(TEMPERATURES), "T.npy"), None),
        (lambda: matlab(E=[0] * 4, beta=1 / np.array(TEMPERATURES)), None),
    ],
)
def test_temperatures_in_a_second_file(make, key):
    assert read(saved(SPINS), temperature_file=make(), temperature_key=key)[1] == TEMPERATURES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1.5\n1.5\n3\n", r"shape \(3,\), but there are 4 lattices"),
        ("1,5\n1,5\n3,0\n2,25\n", "one number or two"),
        ("1.5\n1.5\nhot\n3\n", "line 3 has 'hot'"),
        ("1 1.5\n2 1.5\n3 3\n4 3\n", "2 columns; name one"),
    ],
)
def test_a_second_file_that_does_not_fit(content, message):
    with pytest.raises(InputError, match=message):
        read(saved(SPINS), temperature_file=written(content, "T"))


def test_a_list_of_files_and_their_temperatures_is_matched_by_name():
    paths = slices(BOXES)
    listing = written("file,T\nscan\\z2.png,3\nz0.png,1\nz1.png,2\n", "list.csv")
    assert read(*paths, temperature_file=listing)[1] == [1, 2, 3]
    assert read(Path("scan"), dim=2, temperature_file=listing)[1] == [1, 2, 3]
    with pytest.raises(InputError, match=r"no row for a\.npy"):
        read(saved(SPINS[:3]), temperature_file=listing)


def test_a_control_of_any_name_and_sign():
    values = [-0.5, 0.0, 0.0, 2.0]
    np.savez("a.npz", s=SPINS, mu=values, h=values, T=2.0)
    found = api.read_lattices("a.npz", control="mu", ignore="h")
    assert (found.control_name, found.control.tolist()) == ("mu", values)
    assert api.read_lattices("a.npz", control="h").control_name == "H"
    assert read(saved(SPINS), control="mu", control_file=text(values))[1] == values
    assert read(saved(SPINS, "r1_mu-0.5.npy"), control="mu", pattern="*_mu{mu}")[1] == [-0.5] * 4
    np.savez("a.npz", s=SPINS, mu=values, T=TEMPERATURES)
    with pytest.raises(InputError, match="T varies as well as mu"):
        read(Path("a.npz"), control="mu")


def test_grey_images_give_a_mask_for_each_level():
    grey = np.random.default_rng(0).integers(0, 1000, (2, 5, 7)).astype(np.uint16)
    first, second = map(Image.fromarray, grey)
    path = image(first, "a.tif", save_all=True, append_images=[second])
    found = api.read_lattices(path, dim=2, above="100:900:4")
    assert (found.control_name, found.subject, len(found.control)) == ("level", "up", 402)
    masks = np.tile(grey, (201, 1, 1)) > found.control[:, None, None]
    np.testing.assert_array_equal(found.spins > 0, masks)
    np.testing.assert_array_equal(read(path, dim=2, below="500")[0] > 0, grey <= 500)


def test_no_site_is_in_two_tiles():
    numbers = np.arange(2 * 8 * 13).reshape(2, 8, 13)
    seen = []
    # Each level takes one more site, so the areas of all tiles grow by one, or not at all.
    printed = spinperc(
        "clusters", saved(numbers), "--shape", "8x13", "--tiles", "2,4", "--below", "0:207:1",
        "--json",
    )  # fmt: skip
    for level in range(208):
        rows = np.array(printed["control"]) == level
        seen.append(np.array(printed["largest_size"])[rows].sum())
    np.testing.assert_array_equal(np.diff(seen, prepend=0), numbers.ravel() % 13 < 12)
    assert sorted(np.array(printed["L"])[rows]) == [2] * 24 + [4] * 6
    assert "spans" in printed


def test_the_command_and_python_agree_and_say_what_they_took():
    path = tiff(VOLUME[0])
    options = ["--dim", 3, "--zero", "empty", "--boundary", "open"]
    found = api.read_lattices(path, shape=(12, 5, 7), zero="empty", boundary="open")
    census = api.find_clusters(found.lattices, subject=found.subject)
    direct = api.find_clusters(np.uint8(255) * (VOLUME > 0), subject="up", boundary="open")
    assert spinperc("clusters", path, *options, "--json")["count"] == census.count == direct.count
    assert "open cubic lattices, in which 255 is occupied" in spinperc("clusters", path, *options)
    with pytest.raises(InputError, match="sizes is no option"):
        api.read_lattices(path, sizes=3)


def test_a_temperature_for_each_lattice_gives_a_short_summary():
    np.savez("a.npz", s=np.ones((150, 6, 6)), T=np.linspace(1, 2, 150))
    means = [line.split() for line in spinperc("clusters", "a.npz").splitlines() if "6²" in line]
    assert [(row[0], row[4]) for row in means] == [("15", "36")] * 10
    printed = spinperc("import", "a.npz", "--name", "many")
    assert "150 values from 1 to 2" in printed and len(printed.splitlines()) < 12
