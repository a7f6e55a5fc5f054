from ._atoms import plot_atoms as plot_atoms
