"""Samples that are no measurement, as far as the data alone shows them. Every task may ask.

What an operator cannot explain is found by the data term, in ``reconstruction``.
"""

from ._filler import filler, met_abruptly, without_filler
from ._masks import without_ripples
from ._outlying import outlying
from ._tracks import hard_objects
