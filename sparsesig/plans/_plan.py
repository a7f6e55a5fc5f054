"""`plan` and the class `Plan`."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

import sparsesig

from .._core.arrays import Shape
from .._core.files import PathLike
from .._core.findings import Finding
from .._core.immutable import Immutable
from .._core.tasks import Draft, Task
from ..noise import NoiseModel
from . import _record, _text
from ._contents import Contents, Source
from ._names import public_name


def plan(task: Callable[..., Any], data: Any, /, *arguments: Any, **options: Any) -> "Plan":
    """Decide all that a call would decide, and do none of its work.

    ``task(data, ...)`` is ``plan(task, data, ...).apply(data)``, bit for bit.

    Parameters
    ----------
    task : function
        One of the package's functions that takes its data first, such as `sparsesig.denoise`.
    data : array
        Of a Dask array, only a sample is computed.
    *arguments, **options
        The task's other arguments. What is given is not estimated, and switches nothing else off.

    Returns
    -------
    Plan

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> shots = np.random.default_rng(0).normal(camera()[:128, 200:328], 20, (3, 128, 128))
    >>> plan = ss.plan(ss.denoise, shots[0])
    >>> round(plan.noise.sigma / 5) * 5
    20
    >>> series = [plan.apply(shot) for shot in shots]
    """
    return draw_up(task, (data, *arguments), options, Draft())


def draw_up(
    function: Any, arguments: tuple[Any, ...], options: Mapping[str, Any], draft: Draft
) -> "Plan":
    spec: Task | None = getattr(function, "_task", None)
    if spec is None or (name := public_name(function)) is None:
        what = getattr(function, "__name__", repr(function))
        raise TypeError(f"task must be a task of sparsesig, such as sparsesig.denoise, not {what}")
    given = spec.checked(spec.bind(*arguments, **options))
    kept = {n: _copied(v) for n, v in given.items() if n not in (spec.data, *spec.not_kept)}
    spec.decide(given | kept, draft)
    source, findings = Source.of(given[spec.data]), tuple(draft.findings)
    masks = tuple(mask for mask in spec.masks if given.get(mask) is not None)
    version = sparsesig.__version__
    return Plan(Contents(name, version, source, kept, draft.decisions, findings, needs=masks))


def contents_of(plan: "Plan") -> Contents:
    return plan._contents


def _copied(value: Any) -> Any:
    """A copy of any arrays in `value`, so that a later change to them leaves the plan alone."""
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    if isinstance(value, np.ma.MaskedArray):
        return value.copy()
    is_array = hasattr(value, "__array__") and not isinstance(value, Immutable | np.generic)
    return np.array(value) if is_array or isinstance(value, range) else value


class Plan(Immutable):
    """All that a call estimated, chose and found. `sparsesig.plan` makes one.

    Printing it gives a table of the choices and their reasons; "(!)" marks those that warned.

    Attributes
    ----------
    task : str
        The name of the function.
    shape : tuple of int
        Of the data that it was made from.
    settings : mapping
        Every argument by name, as given or as decided, and the decisions that have no argument.
    findings : tuple of Finding
        What was seen in the data, and what is done about it.
    noise : NoiseModel or None
        The noise, as estimated or given.
    psf : ndarray, PSFGrid or None
        The PSF that is used, after its check.
    prior : Prior or None
        The prior that is used.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> noisy = np.random.default_rng(0).normal(100, 5, (64, 64))
    >>> plan = ss.plan(ss.denoise, noisy, method="fast")
    >>> plan.prior, plan.replace(sigma=4).noise
    (NonLocal(fast=True), <NoiseModel: sigma=4, white>)
    """

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    @property
    def task(self) -> str:
        return self._contents.task

    @property
    def shape(self) -> Shape:
        return self._contents.source.shape

    @property
    def settings(self) -> Mapping[str, Any]:
        return MappingProxyType(self._contents.settings)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self._contents.findings

    @property
    def noise(self) -> NoiseModel | None:
        sigma, axis = self.settings.get("sigma"), self.settings.get("channel_axis")
        if sigma is None or isinstance(sigma, NoiseModel):
            return sigma
        variances = np.square(sigma, dtype=float)
        if axis is not None and variances.ndim == len(self.shape):
            variances = np.moveaxis(variances, axis, 0)
        is_map_of_signal = variances.ndim == 1 and variances.size > 1 and axis is None
        return NoiseModel(offset=variances[None] if is_map_of_signal else variances)

    @property
    def psf(self) -> Any:
        psf = self.settings.get("psf")
        return psf if psf is None or isinstance(psf, Immutable) else np.array(psf)

    @property
    def prior(self) -> Any:
        return self.settings.get("prior")

    def apply(self, data: Any, /, **options: Any) -> Any:
        """Do the task's work on `data`, by this plan's decisions.

        Parameters
        ----------
        data : array
            With the axes, channels and units of the data that the plan was made from. Its size may
            differ, unless the plan has a map. A Dask array is not computed if the result is lazy.
        **options
            The task's arguments that describe one array, such as ``missing``, or one run, such as
            ``workers`` and ``progress``. The plan keeps none of those. If it was made with a mask,
            give one again, or None.

        Returns
        -------
        What the task returns.
        """
        contents, spec = self._contents, self._contents.spec
        if others := sorted(set(options) - set(spec.not_kept)):
            raise TypeError(
                f"apply takes only {', '.join(spec.not_kept)}, not {others[0]}: "
                "replace() changes the plan's settings"
            )
        if absent := [n for n in spec.masks if n in contents.needs and n not in options]:
            raise TypeError(
                f"the plan was made with {absent[0]}=, and keeps no mask: give the mask of this "
                f"data, or {absent[0]}=None if it has none"
            )
        contents.check_data(data)
        draft = Draft(dict(contents.decisions), list(contents.remarks))
        return spec.run({spec.data: data, **contents.given, **options}, draft)

    def replace(self, **options: Any) -> "Plan":
        """A plan with other arguments, and otherwise the same decisions.

        A decision that rested on a replaced argument is left to `apply`, which takes it from the
        data at hand. So ``replace(sigma=None)`` estimates the noise of each array anew.

        Parameters
        ----------
        **options
            Arguments of the task, except those that name the axes.

        Returns
        -------
        Plan
        """
        contents = self._contents
        for name in options:
            if name in ("channel_axis", "time_axis"):
                raise TypeError(f"every decision rests on {name}: make a new plan to change it")
            if name in contents.spec.not_kept:
                raise TypeError(f"a plan does not keep {name}: give it to apply")
            if name not in contents.defaults:
                raise TypeError(f"{self.task} has no argument {name} to replace")
        changes = contents.spec.checked(options)
        return Plan(contents.changed({n: _copied(v) for n, v in changes.items()}))

    def methods(self) -> str:
        """A paragraph for a methods section: the version, the steps, the settings and the papers.

        Returns
        -------
        str
        """
        return _text.methods(self._contents)

    def save(self, path: PathLike) -> None:
        """Write a ``.npz`` file to exactly `path`, which `load` reads in every later release.

        Parameters
        ----------
        path : str or path-like

        Raises
        ------
        TypeError
            If a setting is a function or an object of your own. Nothing is written then.
        """
        _record.save(self._contents, path)

    @classmethod
    def load(cls, path: PathLike) -> "Plan":
        """Read a file that `save` wrote. Nothing in it is unpickled or run.

        Parameters
        ----------
        path : str or path-like

        Returns
        -------
        Plan
        """
        return cls(_record.load(path))

    def __str__(self) -> str:
        return _text.table(self._contents)

    def __repr__(self) -> str:
        return f"<Plan for {self.task}, from {self._contents.source}>"
