"""The stored form of a plan: a tree of JSON, whose arrays are the record's other fields."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.files import PathLike
from .._core.findings import Finding
from .._core.immutable import Recordable
from .._core.records import load_record, save_record
from .._core.tasks import Decision
from ._contents import Contents, Source
from ._names import public_name, public_object

_FORMAT_VERSION = 1


def save(contents: Contents, path: PathLike) -> None:
    arrays: dict[str, Array] = {}
    tree = {
        "task": contents.task,
        "made_by": contents.version,
        "source": {name: value for name, value in contents.source._asdict().items() if value},
        "given": {name: _encoded(value, name, arrays) for name, value in contents.given.items()},
        "decisions": {
            name: {
                "value": _encoded(made.value, name, arrays),
                "rests_on": made.rests_on,
                "findings": [_encoded_finding(finding) for finding in made.findings],
            }
            for name, made in contents.decisions.items()
        },
        "findings": [_encoded_finding(finding) for finding in contents.remarks],
        "voided": contents.voided,
    }
    tree |= {name: value for name in ("needs", "flags") if (value := getattr(contents, name))}
    save_record(path, "plan", _FORMAT_VERSION, {"plan": json.dumps(tree), **arrays})


def load(path: PathLike) -> Contents:
    fields = load_record(path, "plan", _FORMAT_VERSION, ["plan"])
    try:
        tree = json.loads(str(fields["plan"]))
        if not hasattr(public_object(tree["task"]), "_task"):
            raise ValueError(f"this release has no task {tree['task']!r}")
        source = tree["source"]
        contents = Contents(
            tree["task"],
            tree["made_by"],
            Source(tuple(source["shape"]), source["dtype"], float(source.get("level", 0))),
            {name: _decoded(value, fields) for name, value in tree["given"].items()},
            {
                name: Decision(
                    _decoded(made["value"], fields),
                    tuple(made["rests_on"]),
                    tuple(map(_decoded_finding, made["findings"])),
                )
                for name, made in tree["decisions"].items()
            },
            tuple(map(_decoded_finding, tree["findings"])),
            tuple(tree["voided"]),
            tuple(tree.get("needs", ())),
            dict(tree.get("flags", {})),
        )
        if unknown := set(contents.given) - set(contents.defaults):
            raise ValueError(f"{contents.task} of this release has no argument {min(unknown)!r}")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or is from a later release: {cause}") from None
    return contents


def _encoded(value: Any, setting: str, arrays: dict[str, Array]) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return [_encoded(item, setting, arrays) for item in value]
    if type(value) is tuple:
        return {"tuple": _encoded(list(value), setting, arrays)}
    if type(value) is dict:
        return {"dict": {key: _encoded(item, setting, arrays) for key, item in value.items()}}
    if isinstance(value, Recordable) and (name := public_name(type(value))):
        return {"class": name, **_encoded(value._record(), setting, arrays)}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufcU":
        arrays[field := f"array_{len(arrays)}"] = np.asarray(value)
        return {"array" if isinstance(value, np.ndarray) else "scalar": field}
    what = getattr(value, "__name__", type(value).__name__)
    raise TypeError(
        f"the plan cannot be saved, since a file holds only data and its {setting} is {what}: "
        f"save plan.replace({setting}=None), and give it again after loading"
    )


def _decoded(node: Any, arrays: Mapping[str, Array]) -> Any:
    match node:
        case list():
            return [_decoded(item, arrays) for item in node]
        case {"tuple": items}:
            return tuple(_decoded(items, arrays))
        case {"class": name, "dict": record}:
            return _class(name, Recordable)._from_record(_decoded({"dict": record}, arrays))
        case {"dict": items}:
            return {key: _decoded(item, arrays) for key, item in items.items()}
        case {"array": field}:
            return arrays[field]
        case {"scalar": field}:
            return arrays[field][()]
        case dict():
            raise ValueError(f"it holds an unknown kind of value, {', '.join(node)}")
    return node


def _class(name: str, base: type) -> Any:
    found = public_object(name)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"{name!r} is nothing that a plan can hold")
    return found


def _encoded_finding(finding: Finding) -> dict[str, Any]:
    return dataclasses.asdict(finding) | {"warning": public_name(finding.warning)}


def _decoded_finding(node: Mapping[str, Any]) -> Finding:
    warning = node["warning"] and _class(node["warning"], Warning)
    texts = {name: node[name] for name in ("topic", "seen", "done", "evidence", "advice")}
    return Finding(**texts, warning=warning)
