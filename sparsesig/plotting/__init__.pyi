from ._comparison import plot_comparison as plot_comparison
from ._spikes import plot_spikes as plot_spikes
from ._spikes import plot_super_resolution as plot_super_resolution
