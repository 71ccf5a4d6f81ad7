"""Config classes: their decorator, their field types and their validation."""

import dataclasses
import difflib
import math
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, cast, dataclass_transform, get_type_hints

import pydantic.dataclasses
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

Positive = Annotated[float, Field(gt=0, le=1e12)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Discount = Annotated[float, Field(ge=0, lt=1)]
LearningRate = Annotated[float, Field(gt=0, le=1e6)]
HalfLife = Annotated[int, Field(ge=1, le=10**10)]
LevelCount = Annotated[int, Field(ge=2, le=256)]
TileCount = Annotated[int, Field(ge=1, le=4096)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]

# Deferring the validators keeps the classes that a run does not use out of its start-up time.
_PYDANTIC_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


@dataclass_transform(frozen_default=True, kw_only_default=True)
def config_dataclass[T](cls: type[T]) -> type[T]:
    """Make `cls` a frozen, keyword-only dataclass whose field types are validated."""
    decorate = pydantic.dataclasses.dataclass(frozen=True, kw_only=True, config=_PYDANTIC_CONFIG)
    return cast(type[T], decorate(cls))


@cache
def get_field_types(config_class: type) -> dict[str, Any]:
    """Return the annotation of each field of a dataclass, constraints included."""
    hints = get_type_hints(config_class, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(config_class)}


def get_field_defaults(config_class: type) -> dict[str, Any]:
    """Return the default of each field of a dataclass."""
    return {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in dataclasses.fields(config_class)
    }


def parse_config[T](config_class: type[T], settings: Mapping[str, Any]) -> T:
    """Create an instance of a dataclass from flat settings.

    Raises:
        ValueError: A key is unknown, or values are invalid. The message names each of them.
    """
    dataclass_type: type = config_class
    field_types = get_field_types(dataclass_type)
    for name, value in settings.items():
        validate_choice("setting", name, field_types)
        # pydantic would convert True to 1.
        if isinstance(value, bool) and not _accepts_bool(field_types[name]):
            raise ValueError(f"{name} = {value}: this setting is not a boolean")
    try:
        if pydantic.dataclasses.is_pydantic_dataclass(dataclass_type):
            return config_class(**settings)
        return TypeAdapter(config_class).validate_python(dict(settings))
    except ValidationError as error:
        messages = [
            f"{detail['loc'][0]} = {detail['input']!r}: {detail['msg'].lower()}"
            if detail["loc"]
            else detail["msg"].removeprefix("Value error, ")
            for detail in error.errors()
        ]
        raise ValueError("; ".join(messages)) from None


def _accepts_bool(annotation: Any) -> bool:
    return annotation is Any or "bool" in str(annotation)


def validate_choice(kind: str, name: str, choices: Iterable[str], hint: str = "") -> str:
    """Return `name` if it is in `choices`. Otherwise raise ValueError with the closest choice."""
    choices = list(choices)
    if name in choices:
        return name
    message = f"unknown {kind} {name!r}"
    for closest in difflib.get_close_matches(str(name).lower(), choices, n=1, cutoff=0):
        message += f"; did you mean {closest!r}?"
    if 0 < len(choices) < 12:
        message += f" (choices: {', '.join(choices)})"
    raise ValueError(message + hint)


def require_finite(name: str, value: Any) -> float:
    """Return `value` as a float, or raise ValueError if it is not a finite scalar."""
    try:
        if math.isfinite(value):
            return float(value)
    except TypeError:
        pass
    raise ValueError(f"Expected {name} to be one finite number but got {value!r}.")
