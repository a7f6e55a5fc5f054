"""What a plan decides from a few frames: their noise, the atoms' shape, and the model's misfit."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import in_memory
from .._core.arrays import Array, as_array
from .._core.channels import Layout
from .._core.findings import report
from .._core.methods import Step, papers_of
from .._core.tasks import estimate, settle
from .._core.warnings import ModelWarning
from ..noise import NoiseModel
from ..noise._internal import as_level, as_noise_model, noise_steps, reported
from ._models import PSF, GaussianPSF, Lines, Model
from ._peaks._survey import first_fits, line_noise, line_shapes, noise_left_by, stated_misfit
from ._settings import Settings, Typical
from ._spots._survey import Window, fitted_std, spot_misfit, spot_noise, windows_of
from ._stack import checked_frames

_MOST_FRAMES = 4
_WIDTH_TOLERANCE, _NOTABLE_MISFIT = 0.07, 0.1  # shares of the width, and of a peak
_GROUNDS = ("model", "sigma", "background", "outliers")


class Survey:
    """The decisions about a stack (frames, channels, *shape), which is read only if one is due."""

    def __init__(self, stack: Any, model: Model, settings: Settings) -> None:
        self._stack, self.model, self.settings = stack, model, settings
        self._fits: list[Any] = []

    def decide(self, sigma: ArrayLike | NoiseModel | None, fit_width: bool) -> None:
        """Complete `settings`, and refine `model` if that is asked for."""
        if fit_width and not isinstance(self.model, GaussianPSF | Lines):
            raise ValueError(
                f"fit_width needs a GaussianPSF or Lines, not {type(self.model).__name__}"
            )
        noise = estimate("sigma", sigma, lambda: reported(self._noise()), _GROUNDS)
        self.settings = self.settings._replace(noise=self._checked(noise))
        if fit_width:
            self.model = settle("fitted_model", self._refitted, (*_GROUNDS, "fit_width"))
        if isinstance(self.model, Lines):
            found = dict(settle("shape", self._shape, (*_GROUNDS, "fit_width", "debias")))
            misfit = found.pop("misfit")
            self.settings = self.settings._replace(shape=Typical(**found), misfit=misfit)
        elif self.settings.debias:  # the lasso is solved just as it is stated
            misfit = settle("misfit", self._misfit, (*_GROUNDS, "fit_width"))
            self.settings = self.settings._replace(misfit=misfit)

    @cached_property
    def _frames(self) -> Array:
        count = len(self._stack)
        chosen = sorted({int((k + 0.5) * count / _MOST_FRAMES) for k in range(_MOST_FRAMES)})
        frames = as_array(in_memory(self._stack[chosen]), "data", allow_nan=True)
        for index, frame in zip(chosen, frames, strict=True):
            checked_frames(frame[None], self.model, index)
        is_varied = [np.nanmax(np.abs(frame - np.nanmean(frame))) > 0 for frame in frames]
        return frames[is_varied] if any(is_varied) else frames[:1]

    @cached_property
    def _windows(self) -> list[Window]:
        assert isinstance(self.model, PSF)
        return windows_of(self._frames[:, 0], self.model, self.settings)

    @property
    def _is_spots(self) -> bool:
        return isinstance(self.model, PSF) and self._stack.shape[1] == 1

    def _checked(self, sigma: ArrayLike | NoiseModel) -> NoiseModel:
        if self.settings.counts and not isinstance(sigma, NoiseModel):
            return NoiseModel(gain=as_level(sigma) ** 2)  # type: ignore[arg-type]
        layout = Layout(0 if self._stack.shape[1] > 1 else None, False)
        noise = as_noise_model(sigma, self._stack.shape[1:], layout)
        if self._stack.dtype.kind == "c" and noise.signal_dependent:
            raise ValueError("sigma must describe noise with no gain for complex data")
        return noise

    def _noise(self) -> NoiseModel:
        model, frames = self.model, self._frames
        if isinstance(model, PSF):
            if self._is_spots:
                return spot_noise(self._windows, model, self.settings)
            windows = (
                windows_of(channel, model, self.settings) for channel in frames.swapaxes(0, 1)
            )
            return _stacked([spot_noise(each, model, self.settings) for each in windows])
        if isinstance(model, Lines):
            return _stacked([line_noise(each, model) for each in frames.swapaxes(0, 1)])
        if self.settings.counts:
            return NoiseModel(gain=1.0, intensity=float(np.nanmedian(frames)))
        self._fits = first_fits(frames, model, self.settings)
        return noise_left_by(self._fits)

    def _refitted(self) -> Model:
        model = self.model
        if isinstance(model, GaussianPSF):
            if not self._is_spots:
                raise ValueError(
                    "fit_width needs one channel: fit it on their sum, and give that std"
                )
            std = fitted_std(self._windows, model, self.settings)
            fitted: Model = model._with(std=std)
        else:
            assert isinstance(model, Lines)
            own, _, count = line_shapes(self._frames, model._with(half_width=None), self.settings)
            fitted = model._with(half_width=own.half_width) if count else model
        report("model", "the width was measured in the data", f"the model has {_width_of(fitted)}")
        return fitted

    def _shape(self) -> dict[str, Any]:
        assert isinstance(self.model, Lines)
        shape, misfit, count = line_shapes(self._frames, self.model, self.settings)
        numbers = {"half_width": shape.half_width, "tail": shape.tail, "misfit": misfit}
        if not shape.is_stated:
            is_refuted = self.model.half_width is not None
            report(
                "model",
                f"{count} clear peaks have a half width of about {shape.half_width:.3g}, a tail of "
                f"{shape.tail:.2f} and a profile of {shape.share:.2f}"
                + ", and most differ from the stated shape"
                * is_refuted,
                "each gets a shape of its own",
                advice="leave half_width out to confirm, or pass fit_width=True" * is_refuted,
                warning=ModelWarning if is_refuted else None,
                **numbers,
            )
        _report_misfit(misfit)
        return shape._asdict() | {"misfit": misfit}

    def _misfit(self) -> float:
        if not self._is_spots:
            misfit = stated_misfit(
                self._fits or first_fits(self._frames, self.model, self.settings)
            )
            _report_misfit(misfit)
            return misfit
        model = self.model
        assert isinstance(model, PSF)
        misfit, factors = spot_misfit(self._windows, model, self.settings)
        worst = 1.0 if factors is None else factors[np.abs(factors - 1).argmax()]
        if factors is None or abs(worst - 1) <= _WIDTH_TOLERANCE:
            _report_misfit(misfit)
            return misfit
        advice = "check psf"
        if isinstance(model, GaussianPSF):
            advice = f"try {_width_of(model._widened(factors))}, or fit_width=True"
        report(
            "model",
            f"the spots in data are about {worst:.2f} times the width of the model's",
            "their misfit counts as noise, and amplitudes are off",
            advice=advice,
            warning=ModelWarning,
            width=worst,
            misfit=misfit,
        )
        # A Gaussian whose width is off by a share leaves about that share unexplained.
        return max(misfit, min(float(np.linalg.norm(factors - 1)), 0.45))


def _stacked(models: list[NoiseModel]) -> NoiseModel:
    """One model, from one for each channel."""
    if len(models) == 1:
        return models[0]
    names = "offset", "gain", "speckle", "intensity"
    return NoiseModel(**{name: [getattr(m, name)[0] for m in models] for name in names})  # type: ignore[arg-type]


def _report_misfit(misfit: float) -> None:
    if misfit:
        report(
            "model",
            f"an atom leaves about {misfit:.1%} of a clear peak unexplained",
            "that share of each peak counts as noise",
            advice="check the model, since close neighbours are lost in it"
            * (misfit > _NOTABLE_MISFIT),
            warning=ModelWarning if misfit > _NOTABLE_MISFIT else None,
            misfit=misfit,
        )


def _width_of(model: Model) -> str:
    if isinstance(model, Lines):
        return f"half_width={model.half_width:.3g}"
    assert isinstance(model, GaussianPSF)
    listed = ", ".join(f"{std:.3g}" for std in model.std)
    return f"std=({listed})" if np.ptp(model.std) else f"std={model.std[0]:.3g}"


def steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    from ._find import find_spikes  # which builds on this file

    yield from noise_steps(settings)
    model = settings["model"]
    shared = " that all channels share" * (settings["channel_axis"] is not None)
    sources = (
        f"Sources of the model {type(model).__name__} were placed at continuous positions{shared}"
    )
    if not settings["debias"] or (isinstance(model, PSF) and not shared):
        refit = ", and then fitted again without its penalty" * settings["debias"]
        yield Step(f"{sources} by the Beurling lasso{refit}", papers_of(find_spikes))
    else:
        yield Step(
            f"{sources} by least squares, and were added, dropped, split or merged wherever that "
            "gained more than chance rarely does",
            papers_of(find_spikes),
        )
