"""Studies as users write them: presets, TOML files, and KEY=VALUE overrides."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import tomli_w
from pydantic import BaseModel, ValidationError

from spinperc_core.errors import InputError
from spinperc_flows.study import Study

PRESETS = Path(__file__).parent / "presets"
MAX_FILE_BYTES = 1 << 20

Values = dict[str, Any]


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def preset_description(name: str) -> str:
    """The comment that opens a preset."""
    head = (PRESETS / f"{name}.toml").read_text("utf-8").partition("\n\n")[0]
    return " ".join(line.removeprefix("# ") for line in head.splitlines())


def load_study(
    source: str | Path | Mapping[str, Any] | Study,
    overrides: Sequence[str] | Mapping[str, Any] = (),
    fields: Mapping[str, Any] | None = None,
) -> Study:
    """A preset's name, a TOML file, or fields, with overrides such as "dann.steps=200" on top."""
    if isinstance(source, str | Path):
        path = _locate(source)
        values = {"name": path.stem, **_spelled(_read(path), Study)}
    else:
        values = _spelled(source, Study)
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_assignment, overrides)
    for key, value in [*pairs, *(fields or {}).items()]:
        for part in reversed(key.split(".")):
            value = {part: value}
        values = _merged(values, _spelled(value, Study))
    try:
        return Study.model_validate(values)
    except ValidationError as error:
        raise InputError("; ".join(map(_explained, error.errors()[:5]))) from None


def study_toml(study: Study) -> str:
    """Every field that has a value. Loading it gives the same study."""
    return tomli_w.dumps(study.model_dump(exclude_none=True))


def _locate(source: str | Path) -> Path:
    # A bare name is always the preset, whatever files lie in the working folder.
    if isinstance(source, str) and source.lower() in preset_names():
        return PRESETS / f"{source.lower()}.toml"
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(
            f"{str(source)!r} is neither a preset nor a file{_hint(str(source), preset_names())}"
        )
    return path


def _read(path: Path) -> Values:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"{path} is over 1 MiB, which is too large for a study file")
        return tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise InputError(f"--set takes KEY=VALUE, not {text!r}")
    if value.lower() == "none" and key.lower() != "name":  # TOML has no word for it
        return key, None
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key, value
    # name=2027 and name=2027-01-02 are names, not a number and a date.
    return key, value if key.lower() == "name" and not isinstance(parsed, str) else parsed


def _spelled(values: Mapping[str, Any] | BaseModel, model: type[BaseModel], at: str = "") -> Values:
    """The same values, with keys and choices spelled as the model spells them."""
    if isinstance(values, BaseModel):
        return values.model_dump(exclude_unset=True)
    spelled: Values = {}
    for typed, value in values.items():
        key = _word(str(typed), "_")
        if key not in model.model_fields:
            raise InputError(f"unknown key {at + str(typed)!r}{_key_hint(key, model, at)}")
        if key in spelled:
            raise InputError(f"{at}{key} is given twice")
        spelled[key] = _spelled_value(value, model.model_fields[key].annotation, at + key)
    return spelled


def _spelled_value(value: Any, annotation: Any, at: str) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        value = value.tolist()
    if get_origin(annotation) is Literal and isinstance(value, str):
        return _word(value, "-")
    if get_origin(annotation) is list:
        items = (
            [value]
            if isinstance(value, str | Mapping) and annotation not in (list[int], list[float])
            else value
        )
        if isinstance(items, list | tuple):
            return [_spelled_value(item, get_args(annotation)[0], at) for item in items]
    if (section := _section(annotation)) and isinstance(value, Mapping | BaseModel):
        return _spelled(value, section, f"{at}.")
    takes_bool = bool in (annotation, *get_args(annotation))
    if isinstance(value, bool) and not takes_bool:  # pydantic would make it 0 or 1
        raise InputError(f"{at}: it cannot be true or false")
    return value


def _word(text: str, joiner: str) -> str:
    return re.sub(r"[-_ ]", joiner, text.strip().lower())


def _section(annotation: Any) -> type[BaseModel] | None:
    kinds = (annotation, *get_args(annotation))
    return next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), None)


def _paths(model: type[BaseModel], at: str = "") -> Iterator[str]:
    for key, field in model.model_fields.items():
        yield at + key
        if section := _section(field.annotation):
            yield from _paths(section, f"{at}{key}.")


def _key_hint(key: str, model: type[BaseModel], at: str) -> str:
    homes = [path for path in _paths(Study) if path.rpartition(".")[2] == key]
    if homes and not difflib.get_close_matches(key, model.model_fields, 1, cutoff=0.8):
        above = ", above the first [section]" if "." not in homes[0] else ""
        return f"; did you mean {homes[0]!r}{above}?"
    return _hint(key, model.model_fields, at)


def _hint(word: str, choices: Iterable[str], at: str = "") -> str:
    if nearest := difflib.get_close_matches(word.lower(), list(choices), 1):
        return f"; did you mean {at + nearest[0]!r}?"
    return f"; the choices are {', '.join(choices)}"


def _merged(base: Values, changes: Values) -> Values:
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both else value
    return merged


def _explained(error: Mapping[str, Any]) -> str:
    field = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in error["loc"]).lstrip(".")
    if error["type"] == "value_error":
        reason = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        reason = "it is missing"
    else:
        wanted = "it should be a table of keys" if error["type"] == "model_type" else error["msg"]
        reason = f"{wanted.replace('Input', 'it')} (got {error['input']!r:.60})"
    return f"{field}: {reason}" if field else reason
