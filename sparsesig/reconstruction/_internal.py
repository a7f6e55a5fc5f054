"""What the other packages may use besides the public names. It is no promise to users."""

from ._data_term import DataTerm
from ._outliers import robust_fit, screened, without_objects
from ._prior_choice import prior_by_evidence
from ._restoration import METHODS, Restoration, restoration_steps
from ._richardson_lucy import is_hazy
from ._start import from_half_size, has_wide_hole
from ._uncertainty import EXACT, Uncertainty, as_uncertainty
from ._validation import screened_if_it_pays
