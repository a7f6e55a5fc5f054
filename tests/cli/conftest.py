from typing import NamedTuple

import pytest

from sparsesig.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    errors: list[str]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        status = main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        return Outcome(status, out, err.splitlines())

    return run
