"""Object detection by convolutional sparse coding: from an image to a table of objects."""

from ._atoms import Atoms
from ._detect import detect
from ._learning import learn_atoms
from ._matching import Matches, match
from ._result import Detections
from ._shapes import bodies, ellipses, from_template, spots
from ._survey.width import estimate_spot_std

__all__ = [
    "Atoms",
    "Detections",
    "Matches",
    "bodies",
    "detect",
    "ellipses",
    "estimate_spot_std",
    "from_template",
    "learn_atoms",
    "match",
    "spots",
]
