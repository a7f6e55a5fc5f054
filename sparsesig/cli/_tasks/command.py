"""The one way from files to a task: name the axes, take the plan, apply it, deliver the result."""

import argparse
import inspect
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

import sparsesig as ss

from ..._blocks import Data
from ..._core.progress import progress_bar
from ...plans._internal import contents_of, plan_for_series
from .._running.batch import Batch, Job, Side
from .._running.console import reporting, say
from .inputs import read_input
from .view import View

_logger = logging.getLogger(__name__)

# Flags that name a file which belongs to the inputs at hand. A plan notes only that they were used.
_NEEDED_AGAIN = ("missing", "within", "flats", "darks")


class TaskCommand:
    """A flag that is typed and has the name of an argument of `task` is passed on as it is.

    A subclass says how the other flags become arguments, and what to do with the result. None of
    them estimates anything: that is the plan's work.
    """

    task: ClassVar[Any]  # a staticmethod of the public function
    spatial = "ZYX"  # the axes that are space, as far as a file has them
    plans_from_parts = True  # whether a mosaic of several inputs is data for the task
    side: Side | None = None
    kept_flags: tuple[str, ...] = ("axes",)  # say how to read an input, so a plan holds them

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.parameters = options, inspect.signature(self.task).parameters
        self.plan = None if options.plan is None else self._loaded(options.plan)

    # What a subclass may change

    def arguments(self, view: View) -> dict[str, Any]:
        """The settings that flags stand for, besides those that are passed on. None is absent."""
        return {}

    def of_one_array(self, view: View) -> dict[str, Any]:
        """The arguments that a plan does not keep, such as a mask."""
        return {}

    def prepare(self, view: View) -> None:
        """Refuse an image that the task cannot take, or mark what is missing in it."""

    def data(self, view: View) -> Any:
        return view.data

    def axes(self, view: View) -> dict[str, int | None]:
        """Without a `time_axis`, frames are given to the task one by one."""
        axes = {"channel_axis": view.channel_axis, "time_axis": view.time_axis}
        if not self.takes_films:
            axes = {"channel_axis": view.frame_channel_axis}
        return {name: axis for name, axis in axes.items() if name in self.parameters}

    @property
    def takes_films(self) -> bool:
        return "time_axis" in self.parameters

    def words(self, view: View) -> dict[str, str]:
        """The flags for advice such as ``stripes=0``, where they are spelled otherwise."""
        return {}

    def receiver(self, job: Job, view: View) -> Callable[["ss.Plan", Any], None]:
        """What takes the plan and its result. A result that has no place is refused now."""
        raise NotImplementedError

    # The run

    @property
    def typed(self) -> dict[str, Any]:
        """The flags that are arguments as they stand."""
        return {
            name: value
            for name, value in self.options.typed.items()
            if name in self.parameters and name not in ("workers", "progress")
            if not isinstance(value, Path)
        }

    def setting(self, name: str) -> Any:
        """As typed, or else as in the plan of --plan."""
        if self.plan is None or name in self.options.typed:
            return getattr(self.options, name)
        return self.plan.settings[name]

    def run_batch(self, batch: Batch, suffix: str | None) -> int:
        options, shared = self.options, None
        if (saved := options.save_plan) is not None:
            if options.skip_existing and saved.exists():  # the run that is resumed has made it
                shared = self._loaded(saved)
            else:
                batch.reserve(saved)
                with reporting(None, options.quiet or options.dry_run, options.parser):
                    shared = self._with_flags(self._plan_for_all(batch.sources))
                    shared.save(saved)
                    _logger.info("wrote %s", saved)
                if options.dry_run:
                    say(*str(shared).splitlines())
                    return batch.status
        return batch.run(partial(self._work, shared), suffix)

    def _work(self, plan: "ss.Plan | None", job: Job) -> None:
        view = self._view(job.source)
        job.words.update(self.words(view))
        receive = None if self.options.dry_run else self.receiver(job, view)
        plan = self._plan(view) if plan is None else self._fitting(plan, view)
        if receive is None:
            say(f"{job.source}:", *str(plan).splitlines())
            return
        # The masks that the plan needs were typed, and a command may have marked them as NaN.
        masks = dict.fromkeys(contents_of(plan).spec.masks) | self.of_one_array(view)
        apply = partial(plan.apply, workers=self.options.workers, **masks)
        if self._is_whole(view):
            receive(plan, apply(self.data(view), progress=job.progress))
            return
        data, results = self.data(view), []
        with progress_bar(job.progress, "frames", view.n_frames, "frame") as bar:
            for index in range(view.n_frames):
                results.append(self.on_frame(apply, view.frame(data, index)))
                bar.update()
        receive(plan, np.stack(results, view.time_axis or 0))

    def on_frame(self, apply: Callable[[Any], Any], frame: Any) -> Any:
        return apply(frame)

    def _view(self, source: Path) -> View:
        image, chunked = read_input(source, self.options), self.options.scheduler is not None
        view = View(image, self.spatial, chunked=chunked)
        may_be_flat = {"psf", "atoms"} & {*self.parameters}  # and then go plane by plane
        if self.plan is not None and may_be_flat and self._misfit(self.plan, view):
            flat = View(image, self.spatial[-2:], chunked=chunked)
            view = view if self._misfit(self.plan, flat) else flat
        self.prepare(view)
        return view

    def _is_whole(self, view: View) -> bool:
        return self.takes_films or view.time_axis is None

    def _sample(self, view: View) -> Any:
        """What a plan is made from: all that the task is given, or else a typical frame."""
        if self._is_whole(view):
            return self.data(view)
        _, index = Data(data := self.data(view), view.channel_axis, view.time_axis).typical()
        return view.frame(data, index)

    def _plan(self, view: View, series: Sequence[Any] = ()) -> "ss.Plan":
        settings = self.typed
        settings |= {n: value for n, value in self.arguments(view).items() if value is not None}
        if self.plan is not None:
            return self._fitting(self.plan.replace(**settings), view)
        settings |= self.axes(view)
        starred = [n for n, p in self.parameters.items() if p.kind is p.VAR_POSITIONAL]
        more = settings.pop(starred[0]) if starred else ()
        if series:
            return plan_for_series(self.task, series, *more, **settings)
        return ss.plan(self.task, self._sample(view), *more, **settings, **self.of_one_array(view))

    def _plan_for_all(self, sources: Sequence[Path]) -> "ss.Plan":
        if len(sources) < 2 or not self.plans_from_parts:
            return self._plan(self._view_near(sources, len(sources) // 2))
        _logger.info("one plan is made from parts of the %d inputs", len(sources))
        first = self._view_near(sources, 0)

        def sample(index: int) -> Any:
            view = self._view_near(sources, index) if index else first
            if (self.axes(view), view.spatial) != (self.axes(first), first.spatial):
                kinds = f"{first.image.axes} and {view.image.axes}"
                raise ValueError(f"one plan needs inputs with the same axes, not {kinds}")
            return self._sample(view)

        return self._plan(first, _Series(len(sources), sample))

    def _view_near(self, sources: Sequence[Path], index: int) -> View:
        """A bad input is passed over here, and reported in its turn."""
        if not sources:
            raise ValueError("there is no input to make a plan from")
        *tried, last = [*sources[index:], *sources[:index]]
        for source in tried:
            with suppress(OSError, ValueError):
                return self._view(source)
        return self._view(last)

    def _misfit(self, plan: "ss.Plan", view: View) -> str:
        ndim = len(view.shape) + (view.channel_axis is not None)
        ndim += self.takes_films and view.time_axis is not None
        for name, axis in self.axes(view).items():
            theirs = plan.settings[name]
            if axis != (theirs and theirs % ndim):
                return (
                    f"the plan has {name} {theirs}, which does not fit the axes {view.image.axes}"
                )
        return ""

    def _fitting(self, plan: "ss.Plan", view: View) -> "ss.Plan":
        if cause := self._misfit(plan, view):
            raise ValueError(cause)
        return plan

    def _with_flags(self, plan: "ss.Plan") -> "ss.Plan":
        typed = self.options.typed
        flags = {name: typed[name] for name in self.kept_flags if name in typed}
        needs = tuple(name for name in _NEEDED_AGAIN if name in typed)
        return ss.Plan(replace(contents_of(plan), needs=needs, flags=flags))

    def _loaded(self, path: Path) -> "ss.Plan":
        """Read a plan, and take on its flags as if they had been typed, unless they were."""
        plan, typed = ss.Plan.load(path), self.options.typed
        if plan.task.rpartition(".")[2] != self.task.__name__:
            raise ValueError(f"{path} is a plan for {plan.task}, not for {self.task.__name__}")
        contents = contents_of(plan)
        if absent := " and ".join(f"--{name}" for name in contents.needs if name not in typed):
            raise ValueError(
                f"{path} was made with {absent}, which it does not hold: "
                f"give {absent} for these inputs too, or make a new plan"
            )
        for name in self.kept_flags:
            if name in contents.flags:
                setattr(self.options, name, typed.setdefault(name, contents.flags[name]))
        return plan


@dataclass
class _Series(Sequence[Any]):
    """Arrays that are opened only on demand."""

    length: int
    opened: Callable[[int], Any]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        return self.opened(index)
