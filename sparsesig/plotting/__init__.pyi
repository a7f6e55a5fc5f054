from ._detections import plot_detections as plot_detections
from ._solvers import plot_convergence as plot_convergence
from ._solvers import plot_path as plot_path
from ._solvers import plot_selection as plot_selection
from ._solvers import plot_thresholding as plot_thresholding
from ._spikes import plot_spikes as plot_spikes
from ._spikes import plot_super_resolution as plot_super_resolution
