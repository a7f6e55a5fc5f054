"""What the other packages may use besides the public names. It is no promise to users."""

from ._base import LARGEST_SIGNAL, Gaps, Shrinkage
from ._choice import PriorLike, as_prior, chosen_prior, methods_of, planned_prior, prior_steps
from ._film import FilmPrior, in_steady_film
from ._low_rank_rounds import GroupShrinkage
from ._points import THRESHOLD, WIDEST_SOURCE
