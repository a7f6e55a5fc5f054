"""Do one job for each input, so that a bad file costs one line and stops no other."""

import argparse
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from .._core.files import require_writable
from .._core.progress import progress_bar
from .._core.threads import using_workers
from ..io._internal import SUFFIXES, file_and_dataset, linked_files
from ._cluster import connected
from ._console import report_error, reporting
from ._paths import (
    FIGURE_SUFFIXES,
    Destination,
    Guard,
    destination,
    files_in,
    identity,
    is_folder,
    sets_of,
)

_logger = logging.getLogger(__name__)


class Side(NamedTuple):
    """An option that names a further file for each input."""

    option: str
    value: str | None
    suffixes: Sequence[str]
    suffix_in_folder: str


@dataclass(frozen=True)
class Job:
    """One input, and where its result, its figure and any further file go."""

    source: Path
    target: Path
    figure: Path | None
    progress: bool
    side: Path | None = None


class Batch:
    """The inputs and outputs that the options of `add_batch_command` name.

    `reads` and `writes` are suffixes: of the files to take from a folder, and of those that
    --output may name. With `gathers`, several inputs may share one output, which is then left to
    the caller to write. `protected` are further inputs, such as a PSF.
    """

    def __init__(
        self,
        options: argparse.Namespace,
        *,
        reads: Sequence[str] = SUFFIXES,
        writes: Sequence[str] = SUFFIXES,
        gathers: bool = False,
        protected: Sequence[Path] = (),
        side: Side | None = None,
    ) -> None:
        named = [Path(text) for text in options.inputs]
        many = len(named) > 1 or is_folder(named[0])
        self.output = destination(options.output, "--output", writes, many and not gathers)
        self.is_gathered = many and not self.output.is_folder
        self._figures = None
        if options.figure is not None:
            self._figures = destination(options.figure, "--figure", FIGURE_SUFFIXES, many)
        self._sides, self._side_suffix = None, side.suffix_in_folder if side else None
        if side and side.value is not None:
            self._sides = destination(side.value, side.option, side.suffixes, many)
        self._options, self._failed = options, False
        sources = self._expanded(named, reads)
        with reporting(None, options.quiet):
            sets = sets_of(sources)
        self._sources = list(sets)
        linked = [*chain(*sets.values(), *map(linked_files, protected))]
        self._guard = Guard([*sources, *protected, *linked], options.overwrite)
        if self.is_gathered:
            self._guard.check(self.output.path)
            require_writable(self.output.path)

    def run(self, work: Callable[[Job], None], suffix: str | None) -> int:
        """Return the exit status. Files in a folder get `suffix`, or keep their inputs'."""
        options, total = self._options, len(self._sources)
        shown = options.progress
        if shown is None:
            shown = sys.stderr is not None and sys.stderr.isatty() and not options.quiet
        with (
            connected(options.scheduler),
            progress_bar(shown and total > 1, "files", total, "file") as bar,
        ):
            for source in self._sources:
                with self._isolated(source), using_workers(options.workers):
                    target = self.output.path_for(source, suffix)
                    figure = self._figures and self._figures.path_for(source, ".comparison.png")
                    side = self._sides and self._sides.path_for(source, self._side_suffix)
                    self._do(work, Job(source, target, figure, shown, side))
                bar.update()
        return int(self._failed)

    def _do(self, work: Callable[[Job], None], job: Job) -> None:
        file_and_dataset(job.source)[0].stat()  # a missing input is the first thing to report
        targets = [] if self.is_gathered else [job.target]
        for target in targets:
            self._guard.check(target, in_place_of=job.source)
        if job.figure is not None:
            if identity(job.figure) == identity(job.target):
                raise ValueError(f"{job.figure} cannot take both the result and the figure")
            self._guard.check(job.figure)
            targets.append(job.figure)
        if job.side is not None:
            if identity(job.side) in map(identity, [job.target, *targets]):
                raise ValueError(f"{job.side} cannot take two of the results")
            self._guard.check(job.side)
            targets.append(job.side)
        files = {target: file_and_dataset(target)[0] for target in targets}
        before = {target: identity(file) for target, file in files.items()}
        for file in files.values():
            file.parent.mkdir(parents=True, exist_ok=True)
            require_writable(file)
        try:
            work(job)
        finally:
            for target in targets:
                if identity(files[target]) != before[target]:
                    self._guard.record(target, job.source)
                    _logger.info("wrote %s", target)

    def _expanded(self, named: list[Path], suffixes: Sequence[str]) -> list[Path]:
        sources = []
        for path in named:
            with self._isolated(path):
                sources += files_in(path, suffixes) if is_folder(path) else [path]
        return list(dict.fromkeys(sources))

    @contextmanager
    def _isolated(self, source: Path) -> Iterator[None]:
        try:
            with reporting(source, self._options.quiet):
                yield
        except Exception as error:  # whatever one file provokes, the others go on
            report_error(error, source)
            self._failed = True


def chosen_suffix(options: argparse.Namespace, output: Destination) -> str | None:
    """What --format asks for."""
    suffix = options.format and f".{options.format}"
    name = file_and_dataset(output.path)[0].name.lower()
    if suffix and not output.is_folder and not name.endswith(suffix):
        raise ValueError(f"--format {options.format} contradicts --output {options.output}")
    return suffix
