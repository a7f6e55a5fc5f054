"""A plan in words: as a table, as a methods section, and as a line for a result's file."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

import sparsesig

from .._core.findings import Finding
from ._contents import Contents
from ._names import public_name

if TYPE_CHECKING:
    from ._plan import Plan

_WIDTHS = 14, 36, 44  # of the table's columns
_TOLD = "sigma", "prior"  # the steps of a methods section already name these
_MOST_LISTED = 6  # numbers


def table(contents: Contents) -> str:
    rows = [("", "Chosen", "Why"), *_rows(contents)]
    lines = [f"Plan of sparsesig {contents.version} for {contents.task}, from {contents.source}"]
    for row in rows:
        cells = (textwrap.wrap(text, width) for text, width in zip(row, _WIDTHS, strict=True))
        for parts in zip_longest(*cells, fillvalue=""):
            lines.append("  ".join(map(str.ljust, parts, _WIDTHS)).rstrip())
    return "\n".join(lines)


def _rows(contents: Contents) -> Iterator[tuple[str, str, str]]:
    given = (item for item in _unusual(contents).items() if item[0] not in contents.decisions)
    yield from ((name, shown(value), "given") for name, value in given)
    yield from ((name, shown(v), "given to the command") for name, v in contents.flags.items())
    yield from ((name, "not kept", "give it again for each array") for name in contents.needs)
    yield from ((_label(f.topic, [f]), f.done, f.seen) for f in contents.remarks)
    for name, (value, _, findings) in contents.decisions.items():
        why = "; ".join(f.seen + f", so {f.done}" * bool(f.warning) for f in findings)
        if name in _decided(contents) or findings:
            yield _label(name, findings), shown(value), why or "settled from the data"
    for name in contents.voided:
        yield name, "left to apply", "it rested on what was replaced"


def _label(name: str, findings: Iterable[Finding]) -> str:
    return name + " (!)" * any(finding.warning for finding in findings)


def methods(contents: Contents) -> str:
    made = f", by a plan from version {contents.version}" * (
        contents.version != sparsesig.__version__
    )
    sentences = [
        f"The data was treated with {contents.task} of sparsesig {sparsesig.__version__}{made}"
    ]
    papers: dict[str, int] = {}
    for sentence, cited in contents.spec.steps(contents.settings):
        numbers = [str(papers.setdefault(paper, len(papers) + 1)) for paper in cited]
        sentences.append(sentence + f" [{', '.join(numbers)}]" * bool(numbers))
    sentences += [
        f"{found.seen[:1].upper()}{found.seen[1:]}, so {found.done}"
        for found in contents.findings
        if found.warning is not None
    ]
    decided = {name: value for name, value in _decided(contents).items() if name not in _TOLD}
    for source, settings in ("Given", _unusual(contents)), ("Settled from the data", decided):
        if listed := _listed(settings):
            sentences.append(f"{source}: {listed}")
    references = "\n".join(f"[{number}] {paper}" for paper, number in papers.items())
    return f"{'. '.join(sentences)}.\n\n{references}".strip()


def provenance(plan: "Plan") -> str:
    """The version, the task and its settings, in ASCII. It names no file, user, host or time."""
    contents = plan._contents
    settings = _unusual(contents) | _decided(contents)
    line = f"sparsesig {sparsesig.__version__} {contents.task}({_listed(settings)})"
    return line.encode("ascii", "backslashreplace").decode()


def _unusual(contents: Contents) -> dict[str, Any]:
    """What was given, unless it is the default."""
    defaults = contents.defaults
    return {
        name: value
        for name, value in contents.given.items()
        if not (isinstance(value, str | float | int | None) and value == defaults[name])
    }


def _decided(contents: Contents) -> dict[str, Any]:
    """The decisions worth showing: those with a finding, or a value other than zero or None."""
    return {
        name: value
        for name, (value, _, findings) in contents.decisions.items()
        if (value.any() if isinstance(value, np.ndarray) else value or findings)
    }


def _listed(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={shown(v)}" for name, v in settings.items() if v is not None)


def shown(value: Any) -> str:
    """A short text for a setting. A user's object is only named: its repr may hold a path."""
    if isinstance(value, np.ndarray | np.generic):
        if value.size > _MOST_LISTED:
            return f"<array of {'x'.join(map(str, value.shape))}>"
        value = value.tolist()
    if isinstance(value, list | tuple):
        items = [*map(shown, value[:_MOST_LISTED]), *["..."] * (len(value) > _MOST_LISTED)]
        return f"[{', '.join(items)}]"
    if isinstance(value, dict):
        return f"({_listed(value)})"
    if isinstance(value, float):
        return f"{value:.6g}"
    is_ours = public_name(type(value)) and " at 0x" not in repr(value)
    if is_ours or isinstance(value, str | int | None):
        return repr(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"
