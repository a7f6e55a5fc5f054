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

from ..._core.files import require_writable
from ..._core.progress import progress_bar
from ...io._internal import SUFFIXES, file_and_dataset, is_taken, linked_files
from .console import report_error, reporting
from .paths import (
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
    suffixes: Sequence[str]
    suffix_in_folder: str


@dataclass(frozen=True)
class Job:
    """One input, and where its result, its figure and any further file go."""

    source: Path
    target: Path
    figure: Path | None
    progress: bool
    side: Path | None
    words: dict[str, str]  # how to spell an argument as a flag in warnings, if not by the rule


class Batch:
    """The inputs and outputs that the flags of `add_batch_flags` name.

    `reads` and `writes` are suffixes: of the files to take from a folder, and of those that
    --output may name. With `gathers`, several inputs may share one output, which is then left to
    the caller to write. Any other flag that names a file, such as a PSF, names a further input.
    """

    def __init__(
        self,
        options: argparse.Namespace,
        *,
        reads: Sequence[str] = SUFFIXES,
        writes: Sequence[str] = SUFFIXES,
        gathers: bool = False,
        side: Side | None = None,
    ) -> None:
        named = [Path(text) for text in options.inputs]
        many = len(named) > 1 or is_folder(named[0])
        output = "./" if options.output is None else options.output  # a dry run needs none
        self.output = destination(output, "--output", writes, many and not gathers)
        self.is_gathered = many and not self.output.is_folder
        self._figures = self._sides = None
        if options.figure is not None:
            self._figures = destination(options.figure, "--figure", FIGURE_SUFFIXES, many)
        self._side_suffix = side.suffix_in_folder if side else None
        if side and (value := getattr(options, side.option[2:].replace("-", "_"))) is not None:
            self._sides = destination(value, side.option, side.suffixes, many)
        self._options, self.status = options, 0
        sources = self._expanded(named, reads)
        with reporting(None, options.quiet):
            sets = sets_of(sources)
        self.sources = list(sets)
        typed = (value for name, value in options.typed.items() if name != "save_plan")
        protected = [value for value in typed if isinstance(value, Path)]
        linked = [*chain(*sets.values(), *map(linked_files, protected))]
        self._guard = Guard([*sources, *protected, *linked], options.overwrite)
        if self.is_gathered and not (options.dry_run or self._is_done(self.output.path)):
            self.reserve(self.output.path)

    def reserve(self, path: Path) -> None:
        """Refuse now a file for the whole batch that could not be written."""
        self._guard.check(path)
        require_writable(path)

    def run(self, work: Callable[[Job], None], suffix: str | None) -> int:
        """Return the exit status. Files in a folder get `suffix`, or keep their inputs'."""
        options, total = self._options, len(self.sources)
        shown = options.progress
        if shown is None:
            shown = sys.stderr is not None and sys.stderr.isatty() and not options.quiet
        with progress_bar(shown and total > 1, "files", total, "file") as bar:
            for source in self.sources:
                with self._isolated(source, words := dict[str, str]()):
                    target = self.output.path_for(source, suffix)
                    figure = self._figures and self._figures.path_for(source, ".comparison.png")
                    side = self._sides and self._sides.path_for(source, self._side_suffix)
                    job = Job(source, target, figure, shown, side, words)
                    work(job) if options.dry_run else self._do(work, job)
                bar.update()
        return self.status

    def _is_done(self, target: Path) -> bool:
        return self._options.skip_existing and is_taken(target)

    def _do(self, work: Callable[[Job], None], job: Job) -> None:
        file_and_dataset(job.source)[0].stat()  # a missing input is the first thing to report
        targets = [] if self.is_gathered else [job.target]
        if self._is_done(job.target) and self._guard.is_earlier_result(job.target):
            if not self.is_gathered:  # so that another input of the same name is not skipped
                self._guard.record(job.target, job.source)
            _logger.info("passed over, since %s exists", job.target)
            return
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
            with self._isolated(path, {}):
                sources += files_in(path, suffixes) if is_folder(path) else [path]
        return list(dict.fromkeys(sources))

    @contextmanager
    def _isolated(self, source: Path, words: dict[str, str]) -> Iterator[None]:
        options = self._options
        try:
            with reporting(source, options.quiet or options.dry_run, options.parser, words):
                yield
        except Exception as error:  # whatever one file provokes, the others go on
            report_error(error, source)
            self.status = 1


def chosen_suffix(options: argparse.Namespace, output: Destination) -> str | None:
    """What --format asks for."""
    suffix = options.format and f".{options.format}"
    name = file_and_dataset(output.path)[0].name.lower()
    if suffix and not output.is_folder and not name.endswith(suffix):
        raise ValueError(f"--format {options.format} contradicts --output {options.output}")
    return suffix
