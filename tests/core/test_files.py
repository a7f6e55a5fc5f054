import errno
import os
import stat
import zipfile

import pytest

from sparsesig._core.files import replacing
from sparsesig._core.records import load_record, save_record

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs modes and named pipes")


@posix_only
def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "a").touch(0o600)
    with replacing(path) as temporary:
        temporary.write_text("new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)


@posix_only
def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with pytest.raises(OSError, match="pipe, not a file"):
        save_record(path, "thing", 1, {})
    assert path.is_fifo()


def test_errors_name_the_target_and_keep_their_kind(tmp_path):
    with pytest.raises(PermissionError) as caught, replacing(tmp_path / "a") as temporary:
        raise OSError(errno.EACCES, "Permission denied", str(temporary))
    assert caught.value.filename == str(tmp_path / "a")


def test_older_versions_are_read_and_every_entry_is_an_array(tmp_path):
    save_record(path := tmp_path / "a.npz", "thing", 1, {"size": 3})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("note", "text")
    fields = load_record(path, "thing", 2, ["size"])
    assert (fields["size"], fields["note"].ndim) == (3, 0)
