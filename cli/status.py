"""`limner status`."""

from typing import Annotated

from typer import Argument, Option

from .. import pipelines
from .counts import photos, print_counts, print_json
from .exits import one_line_errors, printable
from .job_file import JobFile


@one_line_errors()
def status(
    dest: Annotated[str, Argument(metavar="DEST", help="Where a run put its results.")],
    as_json: Annotated[bool, Option("--json/--no-json", help="Print JSON.")] = False,
    all_problems: Annotated[
        bool, Option("--all/--no-all", help="List every failure, not the first few.")
    ] = False,
    config: JobFile = None,
) -> None:
    """Count what a destination holds, and say why photos failed. It works during a run too."""
    found = pipelines.status(dest, all_problems=all_problems)
    if as_json:
        print_json(found)
        return
    print(f"{photos(found.photos)} in {printable(dest)}")
    print_counts(found)
