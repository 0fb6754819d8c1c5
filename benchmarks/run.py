"""Times every feature beside its baseline, and prints the tables of docs/benchmarks.md.

Run it with nothing else running. Each part has a process to itself.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import HERE

PARTS = ("job", "inputs", "overheads", "networks", "pcf", "training", "planning")


def run_part(part: str, given: argparse.Namespace, scratch: Path) -> None:
    match part:
        case "job":
            import job

            job.beside_baseline(given.photos, scratch)
        case "inputs":
            import job

            job.by_input(given.photos, {folder.name: folder for folder in given.other}, scratch)
        case "overheads":
            import overheads

            overheads.compare(given.photos, scratch)
        case "networks":
            import networks

            networks.compare(given.photos)
        case "pcf":
            import pcf

            pcf.compare(given.pairs, scratch)
        case "training":
            import training

            training.compare(str(given.photos))
        case "planning":
            subprocess.run([sys.executable, HERE / "planning.py"], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="A folder of about a thousand small photos.")
    parser.add_argument("--other", type=Path, action="append", default=[], help="Such as groups or scans.")
    parser.add_argument("--pairs", type=Path, help="For pcf: a folder with aligned photos/ and sketches/.")
    parser.add_argument("--only", choices=PARTS, help="One part. The overheads need SeaweedFS's `weed`.")
    given = parser.parse_args()
    if given.only in (None, "pcf") and not given.pairs:
        parser.error("the pcf part needs --pairs")
    if given.only:
        print(f"## {given.only}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            run_part(given.only, given, Path(folder))
    else:
        statuses = [subprocess.call([sys.executable, *sys.argv, "--only", part]) for part in PARTS]
        sys.exit(any(statuses))
