"""Print a dataset's statistics, and check its files.

The tables are the paper's 2 and 3. The exit status is 1 if there is a fault: an unreadable file, a missing, mismatched
or empty mask, a folder of inverted masks, a misspelt weather, or a photo that is in two splits. A mask that could be
read in two ways is listed as a doubt.
"""

import argparse
import json
from collections import Counter
from dataclasses import asdict

_SHOWN = 10  # Findings of each kind


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("root", metavar="ROOT", help="a dataset in WXSOD's or DUTS's layout, or one of its splits")
    parser.add_argument("--json", action="store_true", help="print the statistics and every finding as JSON")


def run(args: argparse.Namespace) -> int:
    from mmwxsod.benchmark.tables import Table, Value, printable
    from mmwxsod.curation.audit import audit_dataset

    audit = audit_dataset(args.root)
    if args.json:
        print(json.dumps(asdict(audit), indent=1))
        return int(bool(audit.faults))

    objects: dict[str, dict[str, Value]] = {}
    for name, split in audit.splits.items():
        resolution = f"{split.mean_width:.0f}x{split.mean_height:.0f}" if split.mean_width else None
        objects[name] = {"images": split.images, **split.size, **split.objects, "mean resolution": resolution}
    Table(objects, "Object size, and number of objects", "Split", ranked=False).print()
    Table({name: split.weather for name, split in audit.splits.items()}, "Weather", "Split", ranked=False).print()

    findings = audit.repeats + audit.doubts + audit.faults
    for kind, count in Counter(finding.kind for finding in findings).items():
        print(f"{kind}: {count:,}")
        for finding in [finding for finding in findings if finding.kind == kind][:_SHOWN]:
            print(f"  {printable(finding.message)}")
        if count > _SHOWN:
            print(f"  and {count - _SHOWN:,} more, which --json lists")
    print(
        f"Faults: {len(audit.faults):,}. Doubts: {len(audit.doubts):,}. Repeats within a split: {len(audit.repeats):,}."
    )
    return int(bool(audit.faults))
