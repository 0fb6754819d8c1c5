"""`limner bank`."""

import sys
from typing import Annotated

import typer
from rich import progress as bars
from rich.console import Console
from typer import Argument, Option

from .. import pipelines
from .exits import PHOTOS_FAILED, one_line_errors, printable
from .job_file import JobFile

app = typer.Typer(help="Banks hold an artist's style for the pcf engine.", no_args_is_help=True)

VggChoice = Annotated[
    str, Option(metavar="vgg16|vgg19|FILE", help="The network that judges strokes. Names are downloaded.")
]


@app.command()
@one_line_errors()
def build(
    photos: Annotated[str, Argument(metavar="PHOTOS", help="A folder or an s3:// prefix of portraits.")],
    sketches: Annotated[str, Argument(metavar="SKETCHES", help="An artist's sketches of them.")],
    bank: Annotated[str, Argument(metavar="BANK", help="A new folder or s3:// prefix.")],
    aligned: Annotated[
        bool, Option(help="Both are eye-aligned already, so no face is searched for.")
    ] = False,
    pairs: Annotated[
        str | None, Option(metavar="CSV", show_default="by name", help="With the columns photo and sketch.")
    ] = None,
    vgg: VggChoice = "vgg16",
    config: JobFile = None,
) -> None:
    """Make a bank from pairs of photo and sketch.

    Exit status: 0 all is well, 3 some files were left out, 2 wrong usage, 1 no bank was made.
    """
    with bars.Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("building", total=None)
        built = pipelines.build_bank(
            photos,
            sketches,
            bank,
            aligned=aligned,
            pairs=pairs,
            vgg=vgg,
            on_progress=lambda finished, total: bar.update(task, completed=finished, total=total),
        )
    for problem in built.left_out:
        print(f"left out {printable(problem)}")
    print(f"{built.pairs:,} pair{'' if built.pairs == 1 else 's'} in {printable(bank)}")
    print(f"Use it with: limner run --engine pcf --bank {printable(bank)}")
    if built.left_out:
        raise typer.Exit(PHOTOS_FAILED)
