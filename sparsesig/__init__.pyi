from ._core.warnings import ConvergenceWarning as ConvergenceWarning

__version__: str
