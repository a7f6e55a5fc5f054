"""What a task's ``method=``, ``prior=`` and ``dictionary=`` amount to."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from .._core.channels import Layout
from .._core.checks import as_choice
from ._base import Prior
from ._dictionary import Dictionary
from ._function import Denoiser, FunctionPrior

PriorLike: TypeAlias = Prior | Denoiser


def chosen_prior(
    methods: Mapping[str, Callable[[], Prior]],
    method: str,
    prior: PriorLike | None,
    layout: Layout,
    dictionary: Any = None,
) -> Prior:
    """`methods` gives the prior for each name that the task knows, "auto" among them."""
    method = as_choice(method, "method", methods)
    if prior is not None:
        if method != "auto" or dictionary is not None:
            other = f"method={method!r}" if dictionary is None else "dictionary"
            raise ValueError(f"prior and {other} both say which prior to use: give only one")
        return as_prior(prior, layout)
    if dictionary is None:
        return methods[method]()
    given = Dictionary(dictionary)
    if method not in ("auto", "dictionary"):
        raise ValueError(f"dictionary is of no use to method={method!r}")
    return given


def as_prior(prior: Any, layout: Layout) -> Prior:
    if isinstance(prior, Prior):
        return prior
    if isinstance(prior, type) and issubclass(prior, Prior):
        raise TypeError(f"prior must be an instance, not a class: write {prior.__name__}()")
    if not callable(prior):
        hint = f": did you mean method={prior!r}?" if isinstance(prior, str) else ""
        raise TypeError(
            "prior must be one of sparsesig.priors or a function f(noisy, sigma), "
            f"not {type(prior).__name__}{hint}"
        )
    return FunctionPrior(prior, layout)
