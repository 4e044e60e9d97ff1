"""Reading the TOML files that users write, with errors that name the file, the field and the fix."""

import difflib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from runtime.errors import InputError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_TOML_BYTES = 1 << 20
MAX_PROBLEMS = 40


def normal_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


class Section(BaseModel):
    """A table in a settings file. It is immutable, and refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        matched: dict[str, Any] = {}
        for key, value in table.items():
            name = normal_key(key)
            # A bad key is passed on as its own complaint, so that it is reported with the other mistakes.
            if name not in cls.model_fields:
                near = difflib.get_close_matches(name, cls.model_fields, n=1)
                hint = f"did you mean '{near[0]}'?" if near else f"expected {', '.join(cls.model_fields)}"
                matched[f"unknown key '{key}'; {hint}"] = None
                continue
            if name in matched:
                matched[f"the key '{name}' is given twice"] = None
                continue
            keyword = name in ("board", "driver") or get_origin(cls.model_fields[name].annotation) is Literal
            matched[name] = value.strip().lower() if keyword and isinstance(value, str) else value
        return matched


S = TypeVar("S", bound=BaseModel)


def read_typed_text(path: Path, most_characters: int, limit: str, advice: str = "save it as UTF-8") -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most_characters + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; {advice}") from error
    if len(text) > most_characters:
        raise InputError(f"{path}: over the limit of {limit}")
    return text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_typed_text(path, MAX_TOML_BYTES, "1 MiB for a settings file"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply for a settings file") from error


def validate(model: type[S], table: Mapping[str, Any], source: object) -> S:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        found = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        problems = [_describe(problem) for problem in found[:MAX_PROBLEMS]]
        raise InputError(f"{source}: {'; '.join(problems)}") from error


def _describe(problem: Mapping[str, Any]) -> str:
    path, message = problem["loc"], problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden" and problem["input"] is None:
        *path, message = path
    field = ".".join(str(part) for part in path)
    if isinstance(problem["input"], str | int | float) and problem["type"] != "value_error":
        message += f", but it is {problem['input']!r:.60}"
    return f"{field}: {message}" if field else message


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, table by table."""
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_tables else value
    return result
