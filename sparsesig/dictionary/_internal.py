"""What the other packages may use besides the public names. It is no promise to users."""

from ._dictionary import as_atoms
from ._restoration import (
    checked_dictionary,
    denoise_with_dictionary,
    dictionary_for,
    inpaint_with_dictionary,
)

__all__ = [
    "as_atoms",
    "checked_dictionary",
    "denoise_with_dictionary",
    "dictionary_for",
    "inpaint_with_dictionary",
]
