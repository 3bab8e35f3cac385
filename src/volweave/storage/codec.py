"""Typed records into plain JSON data and back. Only the declared types are built, whatever a file says."""

import base64
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType
from typing import Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

import numpy as np

_hints = cache(get_type_hints)


def encode(value: Any) -> Any:
    """An array becomes its shape and its little-endian doubles in base 64, which is exact and short."""
    if isinstance(value, (float, int, str)):  # by far the most common
        return value
    if isinstance(value, np.ndarray):
        return {"shape": list(value.shape), "doubles": base64.b64encode(value.astype("<f8").tobytes()).decode()}
    if is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    return [encode(item) for item in value] if isinstance(value, list | tuple) else value


def decode(kind: Any, plain: Any) -> Any:
    """Raises KeyError, TypeError or ValueError for data of another type."""
    if isinstance(kind, TypeAliasType):
        kind = kind.__value__
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return plain
    if origin is Union:
        return None if plain is None and NoneType in arguments else decode(arguments[0], plain)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{field.name: decode(_hints(kind)[field.name], plain[field.name]) for field in fields(kind)})
    if origin in (list, tuple):
        return origin(decode(arguments[0], item) for item in plain)
    if origin is dict:
        return {key: decode(arguments[1], item) for key, item in dict(plain).items()}
    if origin is not None:
        return np.frombuffer(base64.b64decode(plain["doubles"]), "<f8").astype(float).reshape(plain["shape"])
    if not isinstance(plain, int | float if kind is float else kind):
        raise TypeError(f"{plain!r:.40} is no {kind.__name__}")
    return plain
