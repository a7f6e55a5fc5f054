import re

from skimage import io

from sparsesig.cli import main


def test_the_demo_restores_both_pictures(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "figure.png")]) == 0
    scores = re.findall(r"([\d.]+) dB -> \w+: ([\d.]+) dB", capsys.readouterr().out)
    assert [float(after) - float(before) > 2 for before, after in scores] == [True, True]
    assert io.imread(tmp_path / "figure.png").std() > 10


def test_a_missing_folder_is_reported_at_once(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "nowhere" / "figure.png")]) == 1
    assert "folder does not exist" in capsys.readouterr().err
