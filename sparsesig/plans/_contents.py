"""What a plan holds. It is plain data, and refers to no array that it was made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._blocks import is_lazy
from .._core.arrays import Shape, as_floats, with_numpy_mask
from .._core.findings import Finding, report
from .._core.imaging.samples import spread
from .._core.tasks import Decision, Task
from .._core.warnings import InputWarning
from ._names import public_object

_LEVEL_SAMPLES = 4096
_OTHER_UNITS = 100  # a ratio of levels; from 0-1 to 8 bits, or from 8 bits to 16, it is about 256


class Source(NamedTuple):
    """The data that a plan was made from."""

    shape: Shape
    dtype: str
    level: float = 0.0  # a size that few samples exceed, or 0 if it is not known

    @classmethod
    def of(cls, data: Any) -> "Source":
        data = with_numpy_mask(data)
        if not (is_lazy(data) or isinstance(data, np.ndarray)):
            if is_lazy(inner := getattr(data, "data", None)):  # such as xarray's, which is not read
                return cls.of(inner)
            data = np.asarray(data)
        return cls(tuple(data.shape), data.dtype.name, _level(data))

    def __str__(self) -> str:
        return f"{self.dtype} data of shape {self.shape}"


def _level(data: Any) -> float:
    if is_lazy(data) or data.dtype.kind not in "biufc" or not (data.size and data.ndim):
        return 0.0
    sample = data[np.unravel_index(spread(data.size, _LEVEL_SAMPLES), data.shape)]
    sizes = np.abs(as_floats(sample, "data"))
    sizes = sizes[np.isfinite(sizes)]
    return float(np.quantile(sizes, 0.99)) if sizes.size else 0.0


@dataclass(frozen=True)
class Contents:
    task: str  # its public name
    version: str  # of the release that decided
    source: Source
    given: Mapping[str, Any]
    decisions: Mapping[str, Decision]
    remarks: tuple[Finding, ...]  # the findings that belong to no decision
    voided: tuple[str, ...] = ()  # decisions that a change has left to `apply`
    needs: tuple[str, ...] = ()  # masks and calibration frames that it was made with, and lacks
    flags: Mapping[str, Any] = field(default_factory=dict)  # how a command read its input

    @property
    def spec(self) -> Task:
        return public_object(self.task)._task

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (*self.remarks, *(f for made in self.decisions.values() for f in made.findings))

    @property
    def defaults(self) -> dict[str, Any]:
        spec = self.spec
        return {
            name: () if parameter.kind is parameter.VAR_POSITIONAL else parameter.default
            for name, parameter in spec.signature.parameters.items()
            if name not in (spec.data, *spec.not_kept)
        }

    @property
    def settings(self) -> dict[str, Any]:
        decided = {name: made.value for name, made in self.decisions.items()}
        return self.defaults | dict(self.given) | decided

    def changed(self, options: Mapping[str, Any]) -> "Contents":
        """With other arguments, and without the decisions that rested on the old ones."""
        void = set(options)
        for name, made in self.decisions.items():  # each comes after those that it rests on
            if void.intersection(made.rests_on):
                void.add(name)
        stated = {name for name, value in options.items() if value is not None}
        voided = (*self.voided, *(name for name in self.decisions if name in void))
        return replace(
            self,
            given={**self.given, **options},
            decisions={name: made for name, made in self.decisions.items() if name not in void},
            voided=tuple(name for name in voided if name not in stated),
        )

    def check_data(self, data: Any) -> None:
        """Sizes in space and time may differ from those of the source, and nothing else."""
        ours, theirs, axis = self.source, Source.of(data), self.given.get("channel_axis")
        misfit = f"the plan was made for {ours}, and does not fit {theirs}"
        if len(ours.shape) != len(theirs.shape):
            raise ValueError(f"{misfit}, which has another number of axes")
        if axis is not None and ours.shape[axis] != theirs.shape[axis]:
            raise ValueError(f"{misfit}, which has another number of channels")
        if ("complex" in ours.dtype) != ("complex" in theirs.dtype):
            raise ValueError(f"{misfit}, since only one of them is complex")
        if ours.level and theirs.level:
            differ = max(ours.level / theirs.level, theirs.level / ours.level) > _OTHER_UNITS
            seen = f"values up to about {ours.level:.3g}, and these reach {theirs.level:.3g}"
        else:
            differ = {ours.dtype, theirs.dtype} == {"uint8", "uint16"}
            seen = f"{ours.dtype} data, and this is {theirs.dtype}"
        if differ:
            report(
                "data",
                f"the plan was made for {seen}",
                "its noise level may be in other units",
                advice="make a plan from this data if it is",
                warning=InputWarning,
            )
