import pytest

from sparsesig._core.tables import read_numbers


def numbers_in(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return read_numbers(path, "angle|theta").tolist()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "-3\n1.5\n6\n",
        "Scan 12 of May\r\n\r\nAngle (°)\r\n-3°\r\n1.5°\r\n6°\r\n,,\r\n",
        "-3,1.5,6,",
        "-3 1.5  6 # in degrees",
        "angles;-3;1,5;6",
        '"-3,0"\n"1,5"\n"6,0"',
        "-3\n1,5\n6",
        "view,angle\nno.,deg\n1,-3\n2,1.5\n3,6",
        ",theta\n0,-3\n1,1.5\n2,6",
        "file\tangle\na.tif\t-3\nb.tif\t1,5\nc.tif\t6e0",
    ],
)
def test_numbers_are_read_as_spreadsheets_save_them(tmp_path, text, encoding):
    assert numbers_in(tmp_path, text, encoding) == [-3, 1.5, 6]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,0\n1,5\n3,0", r"several columns, as in line 1 \('0,0'\)"),
        ("0\n1.5\n3.O\n", "'3.O' in line 3"),
        ("view,angle\n1,0\n2,\n3,5", "'' in line 3"),
        ("(1.5)\n0\n3", r"'\(1\.5\)' in line 1"),
        ("view,angle\n1,n/a\n2,3", "'n/a' in line 2"),
        ("angle\n", "holds no numbers"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        numbers_in(tmp_path, text)
