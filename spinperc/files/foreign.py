"""What a file is, by its first bytes, and what to do with the formats that are not read."""

from pathlib import Path

from spinperc_core.errors import InputError

_SIGNATURES = {
    b"\x93NUMPY": ".npy",
    b"PK\3\4": "ZIP",
    b"PK\5\6": "ZIP",
    b"\x89HDF": "HDF5",
    b"MATLAB 7.3": "MATLAB 7.3",
    b"MATLAB ": "MATLAB",
    b"\x89PNG": "image",
    b"II*\0": "image",
    b"MM\0*": "image",
    b"II+\0": "image",
    b"GIF8": "image",
    b"\xff\xd8\xff": "image",
    b"\x80": "pickle",
    b"\x1f\x8b": "gzip",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\xd0\xcf\x11\xe0": "spreadsheet",
    b"PAR1": "Parquet",
    b"CDF\1": "NetCDF 3",
    b"CDF\2": "NetCDF 3",
    b"SIMPLE  =": "FITS",
    b"# vtk": "VTK",
    b"NRRD": "NRRD",
    b"%PDF": "PDF",
}
_SUFFIXES = {
    ".raw": "raw", ".bin": "raw", ".pkl": "pickle", ".pickle": "pickle", ".json": "JSON",
    ".xlsx": "spreadsheet", ".ods": "spreadsheet", ".bmp": "image",
}  # fmt: skip
_UNPACKERS = {"gzip": "gunzip", "bzip2": "bunzip2", "xz": "unxz"}


def format_of(path: Path) -> str:
    """It is "text" unless something says otherwise."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError("it is a pipe or a device; save it as a file first")
    with path.open("rb") as file:
        start = file.read(16)
    # Raw bytes may begin with any short signature, and a spreadsheet may be a ZIP file.
    by_name = _SUFFIXES.get(path.suffix.lower())
    by_content = next((name for s, name in _SIGNATURES.items() if start.startswith(s)), None)
    if by_name in ("raw", "spreadsheet") and by_content not in (".npy", "HDF5"):
        return by_name
    return by_content or by_name or "text"


def not_read(form: str, what: str) -> InputError:
    """`what` says how to save the data instead."""
    if form in _UNPACKERS:
        return InputError(f"it is compressed with {form}; unpack it with {_UNPACKERS[form]}")
    if form == "spreadsheet":
        return InputError("it is a spreadsheet; save the sheet as CSV")
    return InputError(f"its format is {form}, which is not read; {what}")


def resaving(loaded: str) -> str:
    """The line keeps the values' type, since packed bytes do not fit in that of spins."""
    return f"numpy.save('lattices.npy', numpy.array(list({loaded})))"


def pickled(path: Path, member: str = "") -> str:
    loaded = f"numpy.load({str(path)!r}, allow_pickle=True)" + (f"[{member!r}]" if member else "")
    return (
        "pickles can run code, so they are never loaded. If you trust it, run this in Python and "
        "read lattices.npy, with --packed big and --size if it holds packed bits: "
        + resaving(loaded)
    )
