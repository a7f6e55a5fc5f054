"""The names that files give to units of length."""

import math
from collections.abc import Mapping

MICROMETRES_PER_INCH = 25_400

_PREFIXES = {"f": -9, "p": -6, "n": -3, "u": 0, "m": 3, "c": 4, "d": 5, "": 6, "k": 9}
_WORDS = ("femto", "pico", "nano", "micro", "milli", "centi", "deci", "", "kilo")
_MICROMETRES = {
    name: 10.0**power
    for (letter, power), word in zip(_PREFIXES.items(), _WORDS, strict=True)
    for name in (f"{letter}m", f"{word}meter", f"{word}metre")
}
# ImageJ escapes what is not ASCII.
_MICROMETRES |= dict.fromkeys(("\u00b5m", "\u03bcm", "\\u00B5m", "\\u03BCm", "micron"), 1.0)
_MICROMETRES |= dict.fromkeys(("\u00c5", "\u212b", "\\u00C5", "\\u212B", "angstrom"), 1e-4)
_MICROMETRES |= dict.fromkeys(("in", "inch", "inches"), MICROMETRES_PER_INCH)
_MICROMETRES |= {"foot": 304_800, "ft": 304_800, "yard": 914_400, "mile": 1_609_344e3}


def in_micrometres(sizes: Mapping[str, tuple[float, object]]) -> dict[str, float]:
    """The spacing, from a size and a unit for each axis. What is no length is left out."""
    lengths = {axis: float(size) * _length_of(str(unit)) for axis, (size, unit) in sizes.items()}
    return {axis: length for axis, length in lengths.items() if 0 < length < math.inf}


def _length_of(unit: str) -> float:
    word = unit.lower().removesuffix("s") if len(unit) > 3 else unit  # "Mm" is not "mm"
    return _MICROMETRES.get(unit) or _MICROMETRES.get(word, 0)
