import re

from skimage import io

from sparsesig.cli import main


def test_the_demo_restores_both_pictures_and_replaces_no_file(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sparsesig-demo.png").write_text("earlier")
    assert main(["demo", "-o", "sparsesig-demo.png"]) == 1
    assert main(["demo"]) == 0
    assert (tmp_path / "sparsesig-demo.png").read_text() == "earlier"
    scores = re.findall(r"([\d.]+) dB -> \w+: ([\d.]+) dB", capsys.readouterr().out)
    assert [float(after) - float(before) > 2 for before, after in scores] == [True, True]
    assert io.imread(tmp_path / "sparsesig-demo-2.png").std() > 10


def test_a_missing_folder_is_reported_at_once(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "nowhere" / "figure.png")]) == 1
    assert "folder does not exist" in capsys.readouterr().err
