"""The promised names, signatures, hooks and flags, against the snapshot in public_api.txt.

After an addition, regenerate the snapshot with ``python tests/test_public_api.py``.

Each line is one fact, cut so that a compatible change only adds lines. That is why everything that
a caller or a subclass must give stands on one line, and each option on a line of its own.
"""

import argparse
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import sparsesig as ss
from sparsesig.cli._main import make_parser

SNAPSHOT = Path(__file__).with_name("public_api.txt")
DOCS = Path(__file__).parents[1] / "docs"

# The underscore methods that the documentation tells the authors of subclasses to write.
HOOKS = {
    ss.operators.Operator: """
        _forward _adjoint _normal _norm_bound _normal_spectrum _outer_spectrum _nearby_spectrum
        _columns _column_norms _gram _candidates _restricted
    """,
    ss.penalties.Penalty: "_value _prox _dual_norm _conjugate",
    ss.losses.Loss: "_value _gradient _conjugate",
    ss.priors.Prior: "_denoise _reach",
    ss.spikes.Model: "_atoms _correlate _trend",
    ss.features.Family: "_draw _evaluate",
}
# Only the package makes these, so their constructors are not promised.
RESULTS = {
    ss.detection.Detections,
    ss.detection.Matches,
    ss.events.Events,
    ss.features.FeatureModel,
    ss.features.Formula,
    ss.features.Formulas,
    ss.io.ImageFile,
    ss.plans.Finding,
    ss.plans.Plan,
    ss.sensing.Measurements,
    ss.solvers.LearnedISTA,
    ss.solvers.Path,
    ss.solvers.Result,
    ss.solvers.Selection,
    ss.solvers.Stability,
    ss.spikes.Spikes,
}
SPECIAL = re.compile(r"__(call|len|iter|getitem|array|neg|r?(add|sub|mul|matmul|truediv))__")


def public_modules():
    names = [found.name for found in pkgutil.iter_modules(ss.__path__) if found.name[0] != "_"]
    return [*(importlib.import_module(f"sparsesig.{name}") for name in names), ss]


def is_ours(value):
    return getattr(value, "__module__", "").startswith("sparsesig.")


def documented(value, section):
    """The names in a section of a numpydoc docstring, each with its type."""
    text = inspect.cleandoc(value.__doc__ or "")
    body = re.search(rf"^{section}\n-+\n(.*?)(?=^[\w ]+\n-+$|\Z)", text, re.M | re.S)
    entries = re.findall(r"^(\w+(?:, \w+)*)(?: : (.*))?$", body[1] if body else "", re.M)
    return {name: kind for names, kind in entries for name in names.split(", ")}


def call_facts(path, function, *, skip=0, owner=None):
    """`skip` leaves out ``self``. The choices of a constructor are documented by its `owner`."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    required = [p.replace(annotation=p.empty) for p in parameters if p.default is p.empty]
    yield f"{path}{inspect.Signature(required)}"
    kinds = documented(owner or function, "Parameters")
    for position, p in enumerate(parameters, 1):
        if p.default is not p.empty:
            place = "by keyword" if p.kind is p.KEYWORD_ONLY else f"in position {position}"
            yield f"{path}: {p.name}={p.default!r} {place}"
        for choices in re.findall(r"\{(.*?)\}", kinds.get(p.name, "")):
            yield from (f"{path}: {p.name} may be {choice}" for choice in choices.split(", "))


def member_facts(cls):
    """Fields, properties and attributes are alike to their users, and so they are here."""
    ancestors = list(filter(is_ours, cls.__mro__))
    names = {name for base in ancestors for name in documented(base, "Attributes")}
    names |= {name for base in ancestors for name in (*vars(base), *inspect.get_annotations(base))}
    for name in names:
        if name[0] == "_" and not SPECIAL.fullmatch(name):
            continue
        member = inspect.getattr_static(cls, name, None)
        if isinstance(member, classmethod | staticmethod):
            yield from call_facts(f".{name}", getattr(cls, name))
            yield f".{name}: is called on the class"
        elif inspect.isfunction(method := inspect.unwrap(member)) and is_ours(method):
            yield from call_facts(f".{name}", method, skip=1)
        elif not re.fullmatch(r"set_\w+_request", name):  # scikit-learn adds these
            yield f".{name}"


def class_facts(path, cls, paths):
    """Of the ancestors, only a protocol's base is promised, and its members are not repeated."""
    bases = [base for base in cls.__mro__[1:] if base in HOOKS]
    yield f"{path}: is a class"
    yield from (f"{path}: derives from {paths[base]}" for base in bases)
    if issubclass(cls, Warning):
        yield f"{path}: derives from {cls.__base__.__name__}"
    inherited = {fact for base in bases for fact in member_facts(base)}
    yield from (path + fact for fact in set(member_facts(cls)) - inherited)
    if cls not in RESULTS and is_ours(cls.__init__):
        yield from call_facts(path, cls.__init__, skip=1, owner=cls)
    elif cls.__init__ is object.__init__:
        yield f"{path}()"
    if cls in HOOKS:
        abstract = sorted(getattr(cls, "__abstractmethods__", ()))
        yield f"{path}: abstract methods are {', '.join(abstract) or 'none'}"
        for name in filter(vars(cls).get, HOOKS[cls].split()):
            yield from call_facts(f"{path}.{name}", getattr(cls, name), skip=1)


def python_facts():
    paths = {}
    for module in public_modules():
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.ismodule(value):
                yield f"{path}: is a module"
            elif paths.setdefault(value, path) != path:
                yield f"{path}: is {paths[value]}"
    for value, path in paths.items():
        yield from (
            class_facts(path, value, paths) if inspect.isclass(value) else call_facts(path, value)
        )


def command_facts(parser):
    command, needed = f"$ {parser.prog}", []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                yield from command_facts(subparser)
            continue
        name = min(action.option_strings, key=lambda f: (f[1] != "-", len(f)), default=action.dest)
        needed += [name] * action.required
        values = {None: "one value", 0: "no value", "+": "one or more values"}[action.nargs]
        default = "" if action.default == argparse.SUPPRESS else f", default {action.default!r}"
        yield f"{command} {name}: takes {values}{default}"
        yield from (f"{command} {name}: may be {choice}" for choice in action.choices or ())
        yield from (f"{command} {name}: has {f}" for f in action.option_strings if f != name)
    for group in parser._mutually_exclusive_groups:
        flags = [action.option_strings[-1] for action in group._group_actions]
        needed += [f"{flags[0]} or an alternative"] * group.required
        yield from (f"{command} {flag}: is an alternative to {flags[0]}" for flag in flags[1:])
    yield f"{command}: needs {', '.join(needed) or 'nothing'}"


# What a release required, and the fact that keeps its promise now that less is required.
RELAXED = {
    "sparsesig.deblurring.deblur(data, psf)": "sparsesig.deblurring.deblur: psf=None in position 2",
    "$ sparsesig deblur: needs inputs, --output, --psf or an alternative": (
        "$ sparsesig deblur: needs inputs, --output"
    ),
}


def current_facts():
    facts = {*python_facts(), *command_facts(make_parser())}
    return facts | {released for released, now in RELAXED.items() if now in facts}


@pytest.fixture(scope="module")
def facts():
    return current_facts()


@pytest.fixture(scope="module")
def promised():
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines())


def test_no_promise_is_broken(facts, promised):
    if broken := sorted(promised - facts):
        message = "Removed or changed. Users rely on these, so restore them:"
        pytest.fail("\n  ".join([message, *broken]), pytrace=False)


def test_every_addition_is_in_the_snapshot(facts, promised):
    if added := sorted(facts - promised):
        message = "New. To promise these for good, run `python tests/test_public_api.py`:"
        pytest.fail("\n  ".join([message, *added]), pytrace=False)


def test_a_module_exposes_only_what_it_lists():
    for module in public_modules():
        names = {*vars(module)}
        names |= {found.name for found in pkgutil.iter_modules(module.__path__)}
        assert {name for name in names if name[0] != "_"} <= {*module.__all__}, module.__name__


def test_the_hooks_are_those_that_the_documentation_names():
    def named_in(text):
        return set(re.findall(r"`(_[a-z][a-z_]*)[`(]", text))

    for_users = (page for page in DOCS.glob("*.md") if page.stem != "architecture")
    in_pages = named_in("".join(page.read_text(encoding="utf-8") for page in for_users))
    for cls, hooks in HOOKS.items():
        in_docstring, pinned = named_in(cls.__doc__) & {*vars(cls)}, {*hooks.split()}
        assert in_docstring <= pinned <= (in_docstring | in_pages) & {*vars(cls)}, cls.__name__
    existing = {name for cls in HOOKS for name in vars(cls)}
    assert in_pages & existing <= {name for hooks in HOOKS.values() for name in hooks.split()}


@pytest.mark.parametrize(
    ("changed", "is_compatible"),
    [
        (lambda x, axis=0, *, tol=1, new=None: 0, True),
        (lambda x, axis=0, *, tol=1, new: 0, False),
        (lambda x, new=0, axis=0, *, tol=1: 0, False),
        (lambda x, *, axis=0, tol=1: 0, False),
        (lambda x, axis=0, *, tol=2: 0, False),
        (lambda y, axis=0, *, tol=1: 0, False),
    ],
)
def test_only_a_compatible_change_keeps_every_line(changed, is_compatible):
    before = set(call_facts("f", lambda x, axis=0, *, tol=1: 0))
    assert (before <= set(call_facts("f", changed))) == is_compatible


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{fact}\n" for fact in sorted(current_facts())), encoding="utf-8")
