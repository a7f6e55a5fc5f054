"""A task's ``sigma=``: what was given, or else the estimate that its plan keeps."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from numpy.typing import ArrayLike

from .._blocks import Block, Data
from .._core.findings import report
from .._core.methods import Step, papers_of
from .._core.tasks import estimate
from ._estimate import estimate_noise
from ._given import as_noise_model
from ._model import NoiseModel, cropped, described, of_frame


def planned_noise(
    data: Data, sigma: ArrayLike | NoiseModel | None, fit: Callable[[], NoiseModel]
) -> NoiseModel:
    """With an entry for each channel of the data's stacks, and maps that have all their axes."""
    noise = estimate("sigma", sigma, lambda: reported(fit()))
    noise = noise if isinstance(noise, NoiseModel) else data.time_first(noise)
    return as_noise_model(noise, data.blank.shape, data.layout)


def reported(model: NoiseModel) -> NoiseModel:
    done = f"it is taken to have {described(model)}"
    report("noise", "the noise was estimated from the data", done, sigma=model.sigma)
    return model


def noise_at(model: NoiseModel, block: Block) -> NoiseModel:
    """The model of one block, from that of all the data."""
    return cropped(model if block.frame is None else of_frame(model, block.frame), block.box)


def noise_steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    """For a methods section."""
    if isinstance(sigma := settings["sigma"], NoiseModel):
        yield Step(f"The noise was modelled with {described(sigma)}", papers_of(estimate_noise))
