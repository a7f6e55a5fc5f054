"""Libraries that come with an optional extra."""

import importlib
from typing import Any


def import_extra(module: str, purpose: str, extra: str = "dask") -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'{purpose} needs the extra "{extra}": '
            f'run pip install ".[{extra}]" in a clone of sparsesig'
        ) from error
