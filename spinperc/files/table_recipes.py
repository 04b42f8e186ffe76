"""Tables that are not text have no usual layout. Each gets the Python that fits its own."""

import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from spinperc.files.foreign import not_read
from spinperc.files.formats import open_arrays
from spinperc.files.headings import ROLES, recognised
from spinperc.files.reading import Reading
from spinperc_core.errors import InputError

_LOADERS = {
    "ZIP": ("numpy", "numpy.load({!r})"),
    "HDF5": ("h5py", "h5py.File({!r})"),
    "MATLAB": ("scipy.io", "scipy.io.loadmat({!r}, squeeze_me=True)"),
}


def not_a_table(path: Path, form: str) -> InputError:
    """The refusal, with a line of Python that passes the file's columns to `collapse`."""
    recipe = None
    with suppress(ValueError, TypeError, AttributeError, RecursionError):  # a layout past guessing
        if form == "JSON":
            recipe = _of_json(path)
        elif form in _LOADERS:
            recipe = _of_arrays(path, form)
        elif form == ".npy":
            rows = f"numpy.load({str(path)!r})"
            recipe = f"import numpy, spinperc; print(spinperc.collapse(*{rows}.T))"
    recipe = recipe or "spinperc.collapse(L, x, y, error), with a number for each point in each"
    return not_read(".npz" if form == "ZIP" else form, f"tables are text. In Python: {recipe}")


def _of_json(path: Path) -> str:
    import pandas

    content = json.loads(path.read_bytes())
    table = "DataFrame" if isinstance(content, dict) else "json_normalize"
    names = list(getattr(pandas, table)(content).columns)
    return _line("json, pandas", f"pandas.{table}(json.load(open({str(path)!r}, 'rb')))", names)


def _of_arrays(path: Path, form: str) -> str:
    with open_arrays([path], Reading()) as arrays:
        fields = {array.dtype.names for array in arrays}
        names = [array.name for array in arrays]
    library, loader = _LOADERS[form]
    loaded = loader.format(str(path))
    if len(fields) == 1 and (columns := fields.pop()):  # records
        if len(names) == 1:
            return _line(library, f"{loaded}[{names[0]!r}][:]", list(columns))
        if all(re.fullmatch(r"[L=_ ]*\d+", name) for name in names):
            each = "pandas.DataFrame(rows[:]).assign(L=int(name.strip('L=_ ')))"
            joined = f"pandas.concat({each} for name, rows in {loaded}.items())"
            return _line(f"{library}, pandas", joined, ["L", *columns])
    return _line(library, loaded, names)


def _line(libraries: str, table: str, names: list[str]) -> str:
    """Columns that their names do not settle are left for the user to fill in."""
    places = recognised([re.split("[./]", name)[-1] for name in names])
    free = np.setdiff1d(range(len(names)), list(places.values()))
    if "y" not in places and len(free) == 1:
        places["y"] = int(free[0])
    settled = places.keys() >= set(ROLES[:3])
    roles = [role for role in ROLES if role in places or not settled]
    columns = [f"t[{names[places[role]]!r}]" if role in places else f"t[{role}]" for role in roles]
    call = f"spinperc.collapse({', '.join(columns)})"
    line = f"import {libraries}, spinperc; t = {table}; print({call})"
    return line if settled else f"{line}  # choose among {', '.join(map(repr, names)):.300}"
