"""`limner status`."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from .. import pipelines
from .counts import photos, print_counts
from .exits import one_line_errors, printable


@one_line_errors()
def status(
    dest: Annotated[str, Argument(metavar="DEST", help="Where a run put its results.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Count what a destination holds, and say why photos failed. It works during a run too."""
    found = pipelines.status(dest)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
        return
    print(f"{photos(found.photos)} in {printable(dest)}")
    print_counts(found)
