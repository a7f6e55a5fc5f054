import pytest

from sparsesig.cli._commands.angles import read_angles


def numbers_in(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return read_angles(path).tolist()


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
        ("0\n1\n2\n3", "only counts from 0 to 3"),
        ("view,angle\n1,\n2,\n3,", "'' in line 2"),
        ("Scan 12\n" + "\n".join(map(str, range(1, 901))), "only counts from 1 to 900"),
        ("View no.\n" + "\n".join(map(str, range(180))), "only counts"),
        ("frame," + ",".join(map(str, range(360))), "only counts"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        numbers_in(tmp_path, text)


@pytest.mark.parametrize(
    ("header", "count"), [("", 180), ("Scan of May\n", 361), ("# angle\n", 60)]
)
def test_whole_degrees_are_taken_if_they_are_named_or_make_a_scan(tmp_path, header, count):
    assert numbers_in(tmp_path, header + "\n".join(map(str, range(count)))) == [*range(count)]


@pytest.mark.parametrize("text", ["theta_rad\n0\n1.5708", "n,angle\n,[rad]\n1,0\n2,1.5708"])
def test_radians_are_converted_if_the_header_names_them(tmp_path, text):
    assert numbers_in(tmp_path, text) == pytest.approx([0, 90], abs=1e-3)
