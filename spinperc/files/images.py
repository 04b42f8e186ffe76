"""Images, and stacks of them: the pages of a TIFF file, or a numbered series of files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinperc.files.arrays import Array, Pieces
from spinperc_core.errors import InputError
from spinperc_core.limits import MAX_STATES

SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".gif", ".bmp")

_FORMATS = ("PNG", "TIFF", "JPEG", "GIF", "BMP")
_DESCRIPTION = 270  # the TIFF tag in which ImageJ and OME say what the pages are
_CHANNELS = r'channels=(?!1\b)\d+|SizeC="(?!1")'
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")


def images_in(folder: Path) -> list[Path]:
    shown = (path for path in folder.iterdir() if not path.name.startswith("."))
    if paths := _in_order([path for path in shown if path.suffix.lower() in SUFFIXES]):
        return paths
    raise InputError("it is a directory with no images; name the files in it")


def as_volumes(paths: Sequence[Path]) -> list[list[Path]]:
    """Single images whose names differ only in their last number are the slices of one volume."""
    volumes: dict[Path, list[Path]] = defaultdict(list)
    for path in paths:
        is_slice = path.suffix.lower() in SUFFIXES and path.is_file() and _shape(path)[0] == 1
        volumes[_series(path) if is_slice else path].append(path)
    return list(map(_in_order, volumes.values()))


def check_slices(paths: list[Path]) -> None:
    """A slice that is missing or foreign would join or part clusters."""
    for path in (path for path in paths if _series(path) != _series(paths[0])):
        raise InputError(f"{path.name} is not of the series of {paths[0].name}; name the slices")
    numbers = [int(number) for path in paths for number in _LAST_NUMBER.findall(path.stem)]
    steps = np.diff(numbers)
    if len(set(steps)) > 1:
        gap = int(steps.argmax())
        raise InputError(f"a slice is missing between {paths[gap].name} and {paths[gap + 1].name}")


def image_array(paths: list[Path]) -> Array:
    """All their pages, with the shape (pages, rows, columns), or (rows, columns) for one."""
    shapes = [_shape(path) for path in paths]
    _, rows, columns = shapes[0]

    def pieces() -> Pieces:
        for path in paths:
            with _opened(path) as page:
                for number in range(getattr(page, "n_frames", 1)):
                    page.seek(number)
                    if page.size != (columns, rows):
                        raise InputError(
                            f"{path.name} has an image of {page.height}×{page.width}, and the "
                            f"first is {rows}×{columns}; those of a stack must be of one size"
                        )
                    yield _shades(page).ravel()

    pages = sum(shape[0] for shape in shapes)
    shape = (rows, columns) if pages == 1 else (pages, rows, columns)
    return Array("", shape, np.dtype(float), pieces, shaped=True, photographed=True)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from PIL import Image  # slow to import

    try:
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, TypeError, Image.DecompressionBombError) as error:
        raise InputError(f"Pillow cannot read the image {path.name} ({error})") from None


def _shape(path: Path) -> tuple[int, int, int]:
    with _opened(path) as image:
        pages = getattr(image, "n_frames", 1)
        description = str(image.getexif().get(_DESCRIPTION, ""))
        if re.search(_CHANNELS, description):
            raise InputError("its pages are of several channels; save one channel alone")
        if (declared := re.search(r"\bimages=(\d+)", description)) and int(declared[1]) != pages:
            raise InputError(
                f"it declares {declared[1]} images, but has {pages} pages; save it as a sequence"
            )
        return pages, image.height, image.width


def _shades(page: Any) -> NDArray[Any]:
    """Colours count by their brightness."""
    if len(page.getbands()) == 1 and page.mode != "P":
        shades = np.asarray(page)
        return shades * np.uint8(1) if page.mode == "1" else shades
    grey, colours = page.convert("L"), page.convert("RGBA").getcolors(MAX_STATES)
    if colours and len(colours) != len(grey.getcolors()):
        raise InputError("two of its colours are equally bright; save it in shades of grey")
    return np.asarray(grey)


def _series(path: Path) -> Path:
    return path.with_stem(_LAST_NUMBER.sub("#", path.stem))


def _in_order(paths: list[Path]) -> list[Path]:
    """With slice2 before slice10, which is not the shell's order."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))
