"""The stored form of models and headers, which does not depend on the names of classes and fields.

    @stored_as("scaling")
    class Scaling:
        centre: Floats = key("centre")
        root: bool = key("root", default=False)

Classes and fields may be renamed freely. Their keys belong to the format: see `FORMAT` in store/generations.py.
A key that has a default may be absent from what is stored.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, TypeAlias, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
T = TypeVar("T")

CLASSES: dict[str, type] = {}
"""The classes that can be stored, by their keys. Loading builds no others."""


def key(name: str, *, default: Any = MISSING, factory: Any = MISSING) -> Any:
    """A field that is stored under `name`."""
    return field(default=default, default_factory=factory, metadata={"key": name})


@dataclass_transform(frozen_default=True, field_specifiers=(key,))
def stored_as(name: str, *, frozen: bool = True) -> Callable[[type[T]], type[T]]:
    """Makes a dataclass that is stored under `name`. Each of its fields needs a `key`."""

    def register(cls: type[T]) -> type[T]:
        assert name not in CLASSES, f"two classes are stored as {name}"
        CLASSES[name] = dataclass(frozen=frozen)(cls)
        return cls

    return register


def field_names(cls: type) -> dict[str, str]:
    """The name of each of a class's fields, by its key."""
    return {each.metadata["key"]: each.name for each in fields(cls)}


def to_dict(value: object) -> dict[str, Any]:
    """The object's own fields, by their keys."""
    return {key: getattr(value, name) for key, name in field_names(type(value)).items()}


def from_dict(cls: type[T], values: Mapping[str, Any]) -> T:
    return cls(**{name: values[key] for key, name in field_names(cls).items() if key in values})


def to_arrays(root: object) -> Arrays:
    """Nested objects as plain arrays. The one under "layout" is JSON that says where the others belong."""
    arrays: dict[str, NDArray[Any]] = {}
    class_keys = {cls: name for name, cls in CLASSES.items()}

    def layout(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = f"a{len(arrays)}"
            arrays[name] = value
            return {"array": name}
        if type(value) in class_keys:
            return {"class": class_keys[type(value)], **layout(to_dict(value))}
        if isinstance(value, Mapping):
            return {"parts": {name: layout(part) for name, part in value.items()}}
        return value

    return {"layout": np.frombuffer(json.dumps(layout(root)).encode(), np.uint8), **arrays}


def from_arrays(cls: type[T], arrays: Arrays) -> T:
    def build(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return arrays[node["array"]]
        parts = {name: build(part) for name, part in node["parts"].items()}
        return from_dict(CLASSES[node["class"]], parts) if "class" in node else parts

    root = build(json.loads(arrays["layout"].tobytes()))
    assert isinstance(root, cls)
    return root
