"""A plan names its task and its objects as users do, since only those names are promised."""

from typing import Any

import sparsesig


def public_name(value: Any) -> str | None:
    """Such as "denoise" or "priors.TV"; None for what is not one of the package's public names."""
    package, _, rest = (getattr(value, "__module__", None) or "").partition(".")
    name = getattr(value, "__name__", "")
    paths = (name, f"{rest.partition('.')[0]}.{name}") if package == "sparsesig" else ()
    return next((path for path in paths if public_object(path) is value), None)


def public_object(path: str) -> Any:
    """The object of this name, or None. A file can reach only what ``__all__`` lists."""
    found: Any = sparsesig
    for name in path.split("."):
        found = getattr(found, name) if name in getattr(found, "__all__", ()) else None
    return found
