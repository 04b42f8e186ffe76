import pickle
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spinperc.files import arrays, formats, hdf5, lattices
from spinperc.files.reading import Reading
from spinperc_core.errors import InputError
from tests.files.helpers import random_spins, read, write_mcising

SPINS = random_spins(7, 5, 5, 5)
FLAT = SPINS.reshape(7, -1)
TEMPERATURES = [4.47, 4.47, 3.5, 4.47, 5.0, 3.5, 5.0]


@pytest.fixture(autouse=True)
def in_scratch_with_small_batches(tmp_path, monkeypatch):
    """Even these small files then cross every boundary between pieces and batches."""
    monkeypatch.chdir(tmp_path)
    for module in (formats, hdf5):
        monkeypatch.setattr(module, "PIECE", 23)
    monkeypatch.setattr(arrays, "BLOCK", 300)
    monkeypatch.setattr(lattices, "BATCH_SITES", 400)


def npy(array, name="a.npy"):
    np.save(name, array)
    return Path(name)


def npz(**named):
    np.savez_compressed("a.npz", **named)
    return Path("a.npz")


def h5(chunks=None, **named):
    with h5py.File("a.h5", "w") as file:
        for name, array in named.items():
            file.create_dataset(name, data=array, chunks=chunks)
    return Path("a.h5")


def raw(content, name="a.txt"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def lines(rows, separator=" ", spell=str):
    return "".join(separator.join(map(spell, row)) + "\n" for row in rows)


@settings(
    derandomize=True,
    deadline=None,
    max_examples=120,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    count=st.integers(1, 9),
    size=st.integers(2, 9),
    dim=st.integers(2, 3),
    dtype=st.sampled_from(["?", "u1", "i1", ">i2", "<u4", ">i8", "f2", ">f4", "f8", "c8"]),
    signed=st.booleans(),
    order=st.sampled_from("CF"),
    form=st.sampled_from(["shaped", "flat", "channel", "big", "little"]),
    container=st.sampled_from(["npy", "npz", "h5", "chunked"]),
)
def test_every_encoding_gives_the_same_lattices(
    count, size, dim, dtype, signed, order, form, container
):
    spins = random_spins(count, *(size,) * dim)
    values = (spins if signed and np.dtype(dtype).kind in "ifc" else spins > 0).astype(dtype)
    packed = form if form in ("big", "little") else None
    if packed:
        values = np.packbits(spins.reshape(count, -1) > 0, axis=1, bitorder=packed)
    elif form != "shaped":
        values = values.reshape(count, -1) if form == "flat" else values[..., None]
    values = np.asarray(values, order=order)
    path = {
        "npy": lambda: npy(values),
        "npz": lambda: npz(x=values),
        "h5": lambda: h5(x=values),
        "chunked": lambda: h5(tuple(min(2, n) for n in values.shape), x=values),
    }[container]()
    np.testing.assert_array_equal(read(path, dim=dim, size=size, packed=packed)[0], spins)


@pytest.mark.parametrize(
    "text",
    [
        lines(FLAT),
        lines(FLAT, ",", "{:.18e}".format),
        lines(FLAT, ", ", "{:+d}".format),
        lines(FLAT, ";", "{},0".format),
        lines(FLAT, ",", '"{}"'.format),
        lines(FLAT > 0, "\t"),
        lines((FLAT > 0) * 1, ""),
        lines(FLAT).replace("-", "−"),
        "\ufeffMy run\r\n\r\n# 5 5 5\r\n" + lines(FLAT, ",").replace("\n", ",\r\n,,,\r\n"),
        lines([["", *range(125)], *([i, *row] for i, row in enumerate(FLAT))], ","),
    ],
    ids=range(10),
)
def test_text_as_people_save_it(text):
    np.testing.assert_array_equal(read(raw(text))[0], SPINS)


def test_one_lattice_needs_no_batch_axis():
    for path in (npy(FLAT[0]), raw(lines(FLAT[:1])), npy(np.asfortranarray(SPINS[0]), "f.npy")):
        np.testing.assert_array_equal(read(path, dim=3)[0], SPINS[:1])
    np.testing.assert_array_equal(read(raw(lines(SPINS[0, 0])))[0], SPINS[0, :1])


def test_bits_packed_along_the_last_side():
    path = npy(np.packbits(SPINS > 0, axis=-1))
    np.testing.assert_array_equal(read(path, size=5, packed="big")[0], SPINS)


@pytest.mark.parametrize(
    ("shape", "message", "options", "settled"),
    [
        ((3, 4096), r"64×64 \(--dim 2\) or 3 lattices of 16×16×16", {"dim": 2}, (3, 64, 64)),
        ((16, 16, 16), r"16 lattices .* or one lattice .*--dim 3", {"dim": 3}, (1, 16, 16, 16)),
        ((16, 16), "--size 16.*--size 4", {"size": 4}, (16, 4, 4)),
        ((3, 4, 6, 6), "two axes of samples need --size", {"size": 6}, (12, 6, 6)),
    ],
)
def test_ambiguous_shapes_name_the_option(shape, message, options, settled):
    path = npy(random_spins(*shape))
    with pytest.raises(InputError, match=message):
        read(path)
    assert read(path, **options)[0].shape == settled


def with_column(first):
    return [[t, *row] if first else [*row, t] for t, row in zip(TEMPERATURES, FLAT, strict=True)]


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda: npz(spins=SPINS, T=np.float32(TEMPERATURES), energy=np.zeros(64)), {}),
        (lambda: npz(spins=SPINS, beta=1 / np.array(TEMPERATURES)), {}),
        (lambda: npz(a=SPINS, b=FLAT, c=TEMPERATURES), {"key": "a", "temperature_key": "c"}),
        (lambda: h5(**{"run/x": SPINS, "Temperatures": np.c_[TEMPERATURES]}), {}),
        (lambda: raw(lines(with_column(first=True))), {"temperature_key": "1"}),
        (lambda: raw(lines(with_column(first=False), ",")), {"temperature_key": "-1"}),
        (lambda: raw(lines([["T", *(f"s{i}" for i in range(125))], *with_column(True)])), {}),
    ],
)
def test_a_temperature_for_each_lattice(make, options):
    spins, controls = read(make(), **options)
    np.testing.assert_array_equal(spins, SPINS)
    assert controls == TEMPERATURES


def test_temperatures_of_whole_files_and_axes():
    paths = npy(SPINS[:1], "r1_L5_T4.5.npy"), npy(SPINS[:2], "r2_L5_T10.npy")
    assert read(*paths, pattern="*_L{L}_T{T}")[1] == [4.5, 10, 10]
    assert read(paths[0], temperature=3.0)[1] == [3]
    named = npz(**{"b0.25": SPINS[:1], "b0.5": SPINS[:1]})
    assert read(named, key="b*", pattern="b{beta}")[1] == [4, 2]
    scan = npz(x=SPINS[:6].reshape(2, 3, 5, 5, 5), T=[1, 2])
    assert read(scan, size=5)[1] == [1, 1, 1, 2, 2, 2]
    (batch,) = lattices.read_batches([npz(x=SPINS[:2], p=0.3)], Reading())
    assert (batch.model, batch.controls.tolist()) == ("site", [0.3, 0.3])


def test_mcising_files_settle_their_own_dimension_temperature_and_field():
    path = write_mcising(Path("m.h5"), {2.123456789: SPINS[0], 3.0: SPINS[1]}, h=0.1)
    spins, controls = read(path)
    np.testing.assert_array_equal(spins, np.concatenate(SPINS[:2]))
    assert controls == [2.123456789] * 5 + [3.0] * 5
    assert next(lattices.read_batches([path], Reading())).about.field == 0.1


def spoiled(value, order="C"):
    values = np.array(SPINS, float, order=order)
    values[5, 1, 2, 3] = value
    return values


def cut(path):
    return raw(path.read_bytes()[:-40], path.name)


def half_written():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", SPINS.shape, "i1", chunks=(1, 5, 5, 5))[:3] = SPINS[:3] > 0
    return Path("a.h5")


def torch_like():
    with zipfile.ZipFile("a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps([1]))
    return Path("a.pt")


def flipped(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0x55
    return raw(bytes(data), path.name)


REFUSALS = {
    "value": (lambda: npy(spoiled(0.5)), {}, r"a.npy: it holds 0.5 at index \[5, 1, 2, 3\]"),
    "wraps to 1": (lambda: npy(spoiled(257).astype(int)), {}, "holds 257"),
    "nan": (lambda: npz(x=spoiled(np.nan, "F")), {}, r"x: it holds nan at index \[5, 1, 2, 3\]"),
    "unfilled": (lambda: npy(np.r_[SPINS, 0 * SPINS]), {}, r"0 at index \[7, 0, 0, 0\] and -1"),
    "text value": (lambda: raw("# a\n1 -1 1 1\n\n1 1 2 1\n"), {}, "2 at line 4, column 3"),
    "text word": (lambda: raw("1 up 1 1\n1 1 1 1\n"), {}, "line 1, column 2 is 'up'"),
    "text gap": (lambda: raw("1,1,1,1\n1,,1,1\n"), {}, "line 2, column 2 is ''"),
    "ragged": (lambda: raw("1 1 1 1\n1 1 1\n"), {}, "line 2 has 3 values, but line 1 has 4"),
    "extra column": (lambda: raw(lines(with_column(True))), {}, "--temperature-key"),
    "long row": (lambda: raw("1 " * 2048**2), {}, "limit of 2,200,000 values"),
    "utf-16": (lambda: raw(lines(FLAT).encode("utf-16")), {}, "save it as UTF-8"),
    "empty file": (lambda: raw(""), {}, "no rows of numbers"),
    "empty array": (lambda: npy(SPINS[:0]), {}, "no lattices"),
    "scalar": (lambda: npy(1), {}, "does not fit"),
    "strings": (lambda: npy(SPINS.astype(str)), {}, "numbers or bool"),
    "oblong": (lambda: npy(random_spins(3, 8, 16)), {}, "square or cubic"),
    "wrong dim": (lambda: npy(SPINS), {"dim": 2}, "it can be 7 lattices of 5×5×5"),
    "missing": (lambda: Path("none.npy"), {}, "none.npy: No such file"),
    "folder": (Path, {}, "directory"),
    "pickle": (lambda: raw(pickle.dumps(SPINS), "a.dat"), {}, "never loaded.*numpy.save"),
    "objects": (lambda: npy(np.array([{}, 1], object)), {}, "never loaded.*numpy.save"),
    "torch": (torch_like, {}, "never loaded"),
    "cut npy": (lambda: cut(npy(SPINS)), {}, "truncated"),
    "cut npz": (lambda: cut(npz(x=SPINS)), {}, "truncated"),
    "cut hdf5": (lambda: cut(h5(x=SPINS)), {}, "truncated"),
    "altered npz": (lambda: flipped(npz(x=SPINS), 200), {}, "damaged"),
    "bad header": (lambda: flipped(npy(SPINS), 10), {}, "header is damaged"),
    "appended": (lambda: raw(npy(SPINS).read_bytes() * 2, "b.npy"), {}, "one array to a file"),
    "half written": (half_written, {}, "does not hold all"),
    "two arrays": (lambda: npz(train=SPINS, test=SPINS), {}, "--key; it has train"),
    "wrong key": (lambda: npz(x=SPINS), {"key": "y"}, "no array 'y'; it has x"),
    "triangular": (lambda: write_mcising(Path("m"), {2: SPINS[0]}, "triangular"), {}, "triangular"),
    "packed unsaid": (lambda: npy(np.packbits(FLAT > 0, axis=1)), {}, "--packed"),
    "packed, sized": (lambda: npy(np.packbits(FLAT > 0, axis=1)), {"size": 5}, "--packed big"),
    "no size": (lambda: npy(np.packbits(FLAT > 0, axis=1)), {"packed": "big"}, "give --size"),
    "bit order": (
        lambda: npy(np.packbits(FLAT > 0, axis=1)),
        {"packed": "little", "size": 5},
        "bit order",
    ),
    "T count": (lambda: npz(x=SPINS, T=[1, 2]), {}, "but there are 7 lattices"),
    "T zero": (lambda: npz(x=SPINS, T=0), {}, "above 0"),
    "T nan": (lambda: npy(SPINS), {"temperature": np.nan}, "finite"),
    "T twice": (lambda: npz(x=SPINS, T=2), {"temperature": 3}, "both 3 and 2"),
    "T and p": (lambda: npy(SPINS), {"temperature": 3, "probability": 0.5}, "not both"),
    "T key": (lambda: npz(x=SPINS), {"temperature_key": "kT"}, "no array or attribute 'kT'"),
    "p above 1": (lambda: npy(SPINS), {"probability": 31}, "at most 1"),
    "field twice": (lambda: npz(x=SPINS, field=0.1), {"field": 0.2}, "one finite number"),
    "pattern": (lambda: npy(SPINS, "T2_27.npy"), {"pattern": "T{T}"}, "does not match"),
    "no field": (lambda: npy(SPINS), {"pattern": "T(.*)"}, "--pattern takes"),
}


@pytest.mark.parametrize(("make", "options", "message"), REFUSALS.values(), ids=REFUSALS)
def test_bad_files_are_refused_with_the_cause(make, options, message):
    with pytest.raises(InputError, match=message):
        read(make(), **options)
