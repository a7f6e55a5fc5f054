"""Points links that are written for the repository at the matching pages of the manual."""

import re

# The first pattern that fits the start of a link's target replaces that part of it.
TARGETS = {
    r"docs/images/README\.md$": "samples.md#the-manuals-pictures",
    r"docs/": "",
    r"data(/|/README\.md)?$": "samples.md",
    r"examples/benchmarks.*": "performance.md",
    r"examples/(\w+/plot_\w+)\.py$": r"gallery/\1.rst",
    r"examples/(\w+)/?$": r"gallery/\1/index.rst",
    r"examples/?$": "gallery/index.rst",
    r"(LICENSE|pyproject\.toml)$": r"../\1",
}


def in_the_manual(path):
    """`path` starts at the repository's root."""
    for pattern, replacement in TARGETS.items():
        if re.match(pattern, path):
            return re.sub(pattern, replacement, path, count=1)
    return path


def rewrite_readme(app, path, parent, content):
    if parent == "index":
        content[0] = re.sub(r"(?<=\]\()[^)\s]+", lambda link: in_the_manual(link[0]), content[0])


def rewrite_page(app, name, content):
    content[0] = re.sub(r"(?<=\]\()\.\./([^)\s]+)", lambda link: in_the_manual(link[1]), content[0])


def setup(app):
    app.connect("include-read", rewrite_readme)
    app.connect("source-read", rewrite_page)
