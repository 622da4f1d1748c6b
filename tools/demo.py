"""Draw a small dataset with weather, train a narrow WFANet on it, test it, and picture the result."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from mmwxsod.benchmark.tables import Table
from mmwxsod.images import read_image, write_image
from mmwxsod.synthesis.builder import build_dataset
from mmwxsod.synthesis.scenes import draw_scenes
from mmwxsod.taxonomy import split_stem
from mmwxsod.utils.folders import pair_by_stem

CONFIG = "wfanet_narrow_1xb16-5e_demo-96x96"
DEMO = Path("work_dirs/demo")


def run_tool(name: str, *arguments: str | Path) -> None:
    command = [sys.executable, Path(__file__).with_name(name), CONFIG, *arguments, "--work-dir", DEMO / "run"]
    with (DEMO / f"{Path(name).stem}.log").open("w") as log:
        subprocess.run(command, stdout=log, check=True)


def picture(path: Path) -> None:
    """A column for each weather: the input, its mask, and the prediction."""
    test = DEMO / "data/test_sys"
    by_weather = {split_stem(image.stem)[1]: (image, mask) for image, mask in pair_by_stem(test / "input", test / "gt")}
    columns = [(image, mask, DEMO / "maps" / f"{image.stem}.png") for image, mask in by_weather.values()]
    tiles = [[np.pad(read_image(file), ((1, 1), (1, 1), (0, 0)), constant_values=128) for file in c] for c in columns]
    write_image(path, np.hstack([np.vstack(column) for column in tiles]))


def main() -> None:
    for made_here in ("images", "masks", "data", "run", "maps"):
        shutil.rmtree(DEMO / made_here, ignore_errors=True)
    print("Drawing scenes and adding weather", flush=True)
    draw_scenes(DEMO / "images", DEMO / "masks", count=500)
    build_dataset(DEMO / "images", DEMO / "masks", DEMO / "data")
    print(f"Training, for about a minute; the log is {DEMO / 'train.log'}", flush=True)
    run_tool("train.py")
    print("Testing on scenes that it has not seen", flush=True)
    run_tool("test.py", (DEMO / "run/last_checkpoint").read_text(), "--out", DEMO / "maps")
    scores = json.loads((DEMO / "run/scores.json").read_text())
    Table({"all": scores["all"], **scores["by_weather"]}, label="Weather", ranked=False).print()
    picture(DEMO / "demo.png")
    print(f"Inputs, masks and predictions: {DEMO / 'demo.png'}")


if __name__ == "__main__":
    main()
