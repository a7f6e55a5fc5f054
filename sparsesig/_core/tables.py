"""CSV tables that every reader takes alike."""

import csv
from collections.abc import Iterable

import numpy as np

from .files import PathLike, replacing


def write_csv(path: PathLike, names: Iterable[str], rows: Iterable[Iterable[float]]) -> None:
    """Write quoted names and rows of numbers, replacing `path` only once the file is complete."""
    with replacing(path) as temporary, temporary.open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(names)
        file.writelines(",".join(map(_without_exponent, row)) + "\n" for row in rows)


def _without_exponent(number: float) -> str:
    """ThunderSTORM stops reading at an exponent, and so takes -4.16e-05 for -4.16."""
    text = repr(number)
    return np.format_float_positional(number, trim="0") if "e" in text else text
