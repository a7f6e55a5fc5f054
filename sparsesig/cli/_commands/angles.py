"""The file of ``ct --angles``: a list of degrees, as people and spreadsheets save it."""

import csv
import json
import re
import unicodedata
from pathlib import Path

import numpy as np

from ..._core.arrays import Array

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
# What is meant as a value, if not as a number, and so is no title.
_VALUE = re.compile(rf"{_NUMBER.pattern}|[\W\d]*\d[\W\d]*|nan?|n/a|-?inf(inity)?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+(e[-+]?\d+)?)?", re.IGNORECASE)
_PLAIN_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u00b0": "", "\u00ba": ""})
_ANGLE_NAME = re.compile(r"angle|theta|deg", re.IGNORECASE)
_COUNTER_NAME = re.compile(r"\W*(view|frame|projection|image|index|number|n[or]?)s?\b", re.I)
_RADIANS = re.compile(r"(?<![a-z])rad(ians?)?(?![a-z])", re.IGNORECASE)
_VIEWS_OF_ONE_DEGREE = (180, 181, 360, 361)


def read_angles(path: Path) -> Array:
    """The degrees in a text file with one row or one column, under any title and header.

    Of several columns, the one that is named as angles is taken.
    """
    angles, heading = _numbers_and_heading(path)
    is_in_radians = _RADIANS.search(heading) and "deg" not in heading.lower()
    if is_in_radians and np.ptp(angles) < 4 * np.pi:
        return np.degrees(angles)
    is_count = len(angles) > 2 and angles[0] in (0, 1) and np.all(np.diff(angles) == 1)
    is_scan = len(angles) in _VIEWS_OF_ONE_DEGREE and not _COUNTER_NAME.match(heading)
    if is_count and not (is_scan or _ANGLE_NAME.search(heading)):
        raise ValueError(
            f"{path} only counts from {angles[0]:g} to {angles[-1]:g}, as view numbers do: "
            "put the header 'angle' above them if they are degrees, or else use --arc"
        )
    return angles


def _numbers_and_heading(path: Path) -> tuple[Array, str]:
    """The numbers, and the text that stands above their column or before their row."""
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), "replace").translate(_PLAIN_SIGNS)
    text = unicodedata.normalize("NFKC", text)
    lines = {n: line.partition("# ")[0].strip() for n, line in enumerate(text.splitlines(), 1)}
    rows = _cells({n: line for n, line in lines.items() if re.match(r'[,;"\s]*[^,;"\s#]', line)})
    if not (starts := [n for n, cells in rows.items() if any(map(_VALUE.fullmatch, cells))]):
        raise ValueError(f"{path} holds no numbers")
    # A title may hold a number too, but then it holds words, and lines of numbers follow it.
    plain = [n for n in starts if all(map(_VALUE.fullmatch, filter(None, rows[n])))]
    first, named = (plain or starts)[0], []
    for n in reversed([n for n in rows if n < first]):
        if named := [i for i, name in enumerate(rows[n]) if _ANGLE_NAME.search(name)]:
            first = next(start for start in starts if start > n)
            break
    header = [cells for n, cells in rows.items() if n < first][::-1]
    rows = {n: cells for n, cells in rows.items() if n >= first}
    used = sorted({i for cells in rows.values() for i, cell in enumerate(cells) if cell})
    if len(rows) == 1 and not plain:  # the row starts with its label
        header, used = [[rows[first][used[0]]] * (used[-1] + 1), *header], used[1:]
    elif len(rows) > 1 and len(used := named or used) > 1:
        n = max(rows, key=lambda n: len(rows[n]))
        raise ValueError(
            f"{path} has several columns, as in line {n} ({lines[n]!r}): keep one, or name only "
            "one angle in a header; write decimals with a point"
        )
    found = [(n, [*cells, *[""] * used[-1]][i]) for n, cells in rows.items() for i in used]
    for n, cell in found:
        if not _NUMBER.fullmatch(cell):
            raise ValueError(f"{path} has {cell!r} in line {n}, which is no number")
    comments = [line for line in text.splitlines()[:first] if line.startswith("#")]
    heading = " ".join([*(cells[used[0]] for cells in header if len(cells) > used[0]), *comments])
    return np.array([float(cell) for _, cell in found]), heading


def _cells(lines: dict[int, str]) -> dict[int, list[str]]:
    """A comma parts cells unless another mark does, or it can only be a decimal one."""
    numeric = [line for line in lines.values() if re.match(r'[-+.,;"\s]*\d', line)]
    is_column = all(map(_DECIMAL_COMMA.fullmatch, numeric)) and len(numeric) > 2
    marks = ";" if is_column and any("," not in line for line in numeric) else ";\t,"
    last = [line for line in lines.values() if re.search(r"\d", line)][-1:]
    mark = next((m for m in marks if all(m in line for line in last)), marks[-1])
    rows = {}
    for n, line in lines.items():
        # A degree sign of another encoding has become the replacement character.
        cells = [cell.strip().rstrip("\ufffd") for cell in next(csv.reader([line], delimiter=mark))]
        cells = [c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in cells]
        is_spaced = len(cells) == 1 and all(map(_NUMBER.fullmatch, line.split()))
        rows[n] = line.split() if is_spaced else cells
    return rows
