"""What a task's ``method=``, ``prior=`` and ``dictionary=`` amount to."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any, TypeAlias

from .._core.channels import Layout
from .._core.checks import as_choice
from .._core.findings import report
from .._core.methods import Step, papers_of
from .._core.tasks import settle
from ._base import Prior
from ._dct import DCT
from ._dictionary import Dictionary
from ._frame import Frame
from ._function import Denoiser, FunctionPrior
from ._grouped import LowRank, NonLocal
from ._points import Points
from ._tv import TV
from ._wavelet import Wavelet

PriorLike: TypeAlias = Prior | Denoiser
Methods: TypeAlias = Mapping[str, Callable[[], Prior]]

# What each name means, in every task that knows it.
_PRIORS: Methods = {
    "nonlocal": NonLocal,
    "lowrank": LowRank,
    "fast": partial(NonLocal, fast=True),
    "points": Points,
    "dictionary": Dictionary,
    "dct": DCT,
    "tv": TV,
}


def methods_of(*names: str, in_rounds: bool = True) -> Methods:
    """A task's table: these names, and those that all tasks know.

    A prior that is applied `in_rounds` has another default, and needs wavelets that are convex.
    """
    table = {name: _PRIORS[name] for name in ("lowrank", "fast", "tv", *names)}
    auto, wavelet = (LowRank, Frame) if in_rounds else (NonLocal, Wavelet)
    return {"auto": auto, **table, "wavelet": wavelet}


def chosen_prior(
    methods: Methods, method: str, prior: PriorLike | None, layout: Layout, dictionary: Any = None
) -> Prior:
    """The prior that the arguments name, whatever the data."""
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


def planned_prior(
    named: Prior, adapt: Callable[[Prior], Prior] | None = None, rests_on: Collection[str] = ()
) -> Prior:
    """The plan's prior: the one that `chosen_prior` gave, or what the data makes of it."""

    def decide() -> Prior:
        prior = named if adapt is None else adapt(named)
        if prior is not named:
            seen = "it was fitted to the data" if type(prior) is type(named) else "it predicts best"
            name = repr(prior) if _is_ours(prior) else type(prior).__name__
            report("prior", seen, f"prior={name} is used")
        return prior

    if isinstance(named, FunctionPrior):
        return named
    return settle("prior", decide, ("method", "dictionary", *rests_on))


def prior_steps(settings: Mapping[str, Any], methods: Methods) -> Iterator[Step]:
    """For a methods section."""
    prior = settings["prior"]
    if prior is None and settings["method"] in methods:
        prior = methods[settings["method"]]()
    if _is_ours(prior):
        idea = (inspect.getdoc(prior) or "").partition(".")[0]
        yield Step(f"The prior was {prior!r}: {idea[:1].lower()}{idea[1:]}", papers_of(prior))
    elif prior is not None:
        yield Step("The prior was a denoiser of the user's own")


def _is_ours(prior: object) -> bool:
    return type(prior).__module__.startswith("sparsesig.")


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
