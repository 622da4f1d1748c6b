"""Count a config's parameters and MACs, and time it.

MACs and FPS are the paper's: thop's count, and plain fp32, of the network as its authors compute it. The executed
figures are those of the fast path. The weights are random, so nothing is downloaded. A method that the paper compares
has the paper's printed figures beside ours.
"""

import argparse
import json

from mmwxsod.cli._analyses import add_configs, add_out, configs_of, device_of, positive
from mmwxsod.cli._models import add_device


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_configs(parser)
    add_out(parser)
    parser.add_argument("--size", type=int, nargs=2, metavar=("H", "W"), help="the input (default: the config's)")
    parser.add_argument("--no-fps", action="store_true", help="only count")
    parser.add_argument("--batch-size", type=positive, default=1, help="for FPS (default: 1)")
    parser.add_argument("--repeats", type=positive, help="timed passes (default: 50 on a GPU, 5 on a CPU)")
    add_device(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of the table")


def run(args: argparse.Namespace) -> int:
    configs = configs_of(args)
    from tqdm import tqdm

    from mmwxsod.analysis.cost import cost_of, note_on_paper, write_costs

    timing, note = {}, ""
    if not args.no_fps:
        device, dtype = device_of(args)
        repeats = args.repeats or (5 if device.type == "cpu" else 50)
        timing = dict(device=device, dtype=dtype, batch_size=args.batch_size, repeats=repeats)
        note = f"Timed on {device} in batches of {args.batch_size}; executed in {str(dtype).removeprefix('torch.')}."
    rows = {name: cost_of(config, args.size, **timing) for name, config in tqdm(configs.items(), unit="", disable=None)}
    table = write_costs(rows, args.out, f"{note} {note_on_paper(configs.values())}".strip())
    if args.json:
        print(json.dumps(rows, indent=1))
    else:
        table.print()
        print(f"Wrote cost.png, .pdf, .csv, .md and .tex in {args.out}")
    return 0
