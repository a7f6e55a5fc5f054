"""The manual. It builds offline: ``sphinx-build -W docs docs/_build``.

Add ``-D plot_gallery=0`` to leave the examples unrun.
"""

import logging
import sys
from pathlib import Path

import sparsesig

sys.path.insert(0, str(Path(__file__).parent / "_ext"))
# The theme's colour styles turn on INFO logging for the whole process.
logging.getLogger("sparsesig").setLevel(logging.WARNING)

project = "sparsesig"
release = sparsesig.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
    "api_reference",
    "repository_links",
    "strict_gallery",
]
exclude_patterns = ["_build", "images"]
default_role = "code"
myst_heading_anchors = 4
smartquotes_action = "D"  # dashes only: quoted words are mostly Python strings

html_theme = "furo"
html_title = f"sparsesig {release}"
html_show_copyright = html_copy_source = False
html_static_path = ["_static"]
html_css_files = ["manual.css"]

autodoc_member_order = "groupwise"
autodoc_typehints = "none"  # the docstrings give the types, in words
autodoc_preserve_defaults = True
autosummary_generate = False
napoleon_google_docstring = False
# Plain lists, which keep "a, b : type" as one entry and never take a word of a type for a link.
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True  # so that napoleon keeps the underscore of coef_
toc_object_entries_show_parents = "hide"

# The folders of examples/, the most common task first.
TASKS = [
    "walkthroughs",
    "denoising",
    "reconstruction",
    "inpainting",
    "instruments",
    "detection",
    "spikes",
    "separation",
    "pipelines",
    "dictionaries",
    "basics",
    "solvers",
    "models",
]
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "subsection_order": [f"../examples/{task}" for task in TASKS],
    "within_subsection_order": "FileNameSortKey",
    "reset_modules": ("matplotlib", "strict_gallery.fail_on_warnings"),
    "image_scrapers": ("strict_gallery.fail_on_empty_panels", "matplotlib"),
    "capture_repr": (),
    "reference_url": {"sparsesig": None},
    "remove_config_comments": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": float("inf"),  # they would mostly measure compilation
    "show_signature": False,
}
