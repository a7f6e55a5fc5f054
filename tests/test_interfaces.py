"""One package uses another through its public names or its ``_internal.py``, and no other way."""

import ast
from pathlib import Path

import sparsesig

OPEN_TO_ALL = "_core", "_patches"


def test_no_package_imports_the_private_files_of_another():
    root = Path(sparsesig.__file__).parent
    reaches = [
        f"{file.relative_to(root)}: {node.module}"
        for file in root.glob("*/**/*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module
        if node.level == len(file.relative_to(root).parts)
        if node.module.split(".")[1:] not in ([], ["_internal"])
        if not node.module.startswith(OPEN_TO_ALL)
    ]
    assert reaches == []
