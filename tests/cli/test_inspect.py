import json
import subprocess
import sys

from mmwxsod.cli import main
from mmwxsod.synthesis.scenes import draw_scenes


def draw(root, split, count, seed):
    draw_scenes(root / split / f"{split}-Image", root / split / f"{split}-Mask", count, (40, 60), seed)


def test_a_sound_dataset_passes_without_torch(tmp_path):
    draw(tmp_path, "[red]TR", 4, seed=0)
    code = "import sys; from mmwxsod.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", code, "inspect", tmp_path], capture_output=True, text=True)
    assert result.returncode == 0
    assert all(text in result.stdout for text in ("[red]TR", "60x40", "rainasnow", "Faults: 0."))


def test_leaks_fail_and_json_lists_them_all(tmp_path, capsys):
    draw(tmp_path, "TR", 14, seed=0)
    draw(tmp_path, "TE", 12, seed=0)
    assert main(["inspect", str(tmp_path)]) == 1
    assert "and 2 more" in capsys.readouterr().out
    assert main(["inspect", str(tmp_path), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert [fault["kind"] for fault in report["faults"]] == ["leak"] * 12
    assert (report["version"], report["splits"]["TR"]["images"]) == (1, 14)
