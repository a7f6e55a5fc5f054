"""Decide, then apply: how a task is written so that it is its own plan.

The body of a task checks its arguments, takes each decision about the data through `settle` or
`estimate`, and returns the work that is left. A call runs the body and then the work. A plan runs
the body alone, and keeps the decisions. Applying a plan runs the body with those decisions in hand,
so that nothing is estimated again. There is thus one route, and it cannot disagree with itself.

Outside `settle` and `estimate`, a body must not draw conclusions from the values of its data.
"""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeAlias, TypeVar, get_args

from .checks import as_nonnegative, as_switch
from .findings import Finding, announce, listening
from .methods import Step
from .threads import using_workers

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

Deferred: TypeAlias = Callable[[], Value]  # the work that is left once all is decided
Steps: TypeAlias = Callable[[Mapping[str, Any]], Iterable[Step]]

_OF_ONE_RUN = "workers", "progress", "callback"


class Decision(NamedTuple):
    value: Any  # numbers, text, arrays, `Recordable` objects, and lists and dicts of those
    rests_on: tuple[str, ...]  # the arguments and other decisions whose change would void it
    findings: tuple[Finding, ...]


@dataclass
class Draft:
    """A plan in the making."""

    decisions: dict[str, Decision] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)  # those that belong to no decision
    is_mosaic: bool = False  # the data is pieced together from a series, so places mean nothing


_draft: ContextVar[Draft] = ContextVar("draft")


def settle(name: str, decide: Callable[[], Value], rests_on: Collection[str] = ()) -> Value:
    """The plan's decision of this name, which `decide` takes if there is none yet.

    Name it after the argument that it stands for, if there is one; it then rests on that too. The
    name and the form of its value are part of the stored format. Outside a task, it just decides.
    """
    if (draft := _draft.get(None)) is None:
        return decide()
    if name not in draft.decisions:
        with _collected([]) as findings:
            value = decide()
        draft.decisions[name] = Decision(value, tuple(rests_on), tuple(findings))
    return draft.decisions[name].value


def estimate(
    name: str, given: Value | None, decide: Callable[[], Value], rests_on: Collection[str] = ()
) -> Value:
    """An argument as it was given, or else the plan's decision in its place."""
    return settle(name, decide, rests_on) if given is None else given


def is_mosaic() -> bool:
    """Whether the data at hand is pieced together from a series, to which the plan will apply."""
    return _draft.get(Draft()).is_mosaic


@contextmanager
def _collected(findings: list[Finding]) -> Iterator[list[Finding]]:
    """Add new findings to the list and announce them. Those that it has are not repeated."""

    def keep(finding: Finding) -> None:
        if finding not in findings:
            findings.append(finding)
            announce(finding)

    with listening(keep):
        yield findings


class Task:
    """A task's body, and what plans need to know about it."""

    def __init__(
        self, body: Callable[..., Deferred[Any]], steps: Steps, data: str, of_one: Collection[str]
    ) -> None:
        self.body, self.steps, self.signature = body, steps, inspect.signature(body)
        self.data = data or next(iter(self.signature.parameters))
        # The arguments that go to each `apply`, and that a plan does not keep.
        self.not_kept = [n for n in (*of_one, *_OF_ONE_RUN) if n in self.signature.parameters]
        self.masks = [name for name in of_one if name != "x0"]  # a start changes no answer

    def bind(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        """The arguments that were given, by name."""
        try:
            return dict(self.signature.bind(*arguments, **options).arguments)
        except TypeError as error:
            raise TypeError(f"{self.body.__name__}() {error}") from None

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """With the words that all tasks share checked in one way: switches, and `strength`."""
        checked = dict(arguments)
        for name, value in arguments.items():
            kind = self.signature.parameters[name].annotation
            if kind in (bool, bool | None):
                checked[name] = as_switch(value, name, optional=kind is not bool)
            elif name == "strength":
                checked[name] = as_nonnegative(value, name)
        return checked

    def decide(self, arguments: Mapping[str, Any], draft: Draft) -> Deferred[Any]:
        """Complete `draft`, and return the work."""
        call = inspect.BoundArguments(self.signature, self.checked(arguments))
        call.apply_defaults()
        token = _draft.set(draft)
        try:
            with using_workers(arguments.get("workers")), _collected(draft.findings):
                return self.body(*call.args, **call.kwargs)
        finally:
            _draft.reset(token)

    def run(self, arguments: Mapping[str, Any], draft: Draft) -> Any:
        work = self.decide(arguments, draft)
        with using_workers(arguments.get("workers")):
            return work()


def task(
    steps: Steps, *, of_one_array: Collection[str] = (), data: str = ""
) -> Callable[[Callable[Arguments, Deferred[Value]]], Callable[Arguments, Value]]:
    """Make a public function of a body, which then need not check or set `workers` itself.

    `steps` tells the method from a plan's settings. The arguments `of_one_array`, such as a mask,
    go to each `apply` and are not kept. `data` names the data, if it is not the first argument.
    """

    def published(body: Callable[Arguments, Deferred[Value]]) -> Callable[Arguments, Value]:
        spec = Task(body, steps, data, of_one_array)

        @wraps(body)
        def function(*arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
            return spec.run(spec.bind(*arguments, **options), Draft())

        result = get_args(spec.signature.return_annotation)[-1]
        function.__annotations__ = body.__annotations__ | {"return": result}
        vars(function).update(
            __signature__=spec.signature.replace(return_annotation=result), _task=spec
        )
        return function

    return published
