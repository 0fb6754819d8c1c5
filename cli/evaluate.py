"""`limner eval`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument, Option

from .. import pipelines
from .exits import one_line_errors, printable

app = typer.Typer(help="Score results, Limner's or another tool's.", no_args_is_help=True)


@app.command()
@one_line_errors()
def sketches(
    artist: Annotated[str, Argument(metavar="ARTIST", help="The artist's eye-aligned sketches.")],
    results: Annotated[list[str], Argument(metavar="RESULTS...", help="Sketches of the same names.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    sheet: Annotated[str | None, Option(metavar="PNG", help="Write them side by side here.")] = None,
    resnet: Annotated[
        str, Option(metavar="resnet18|FILE", help="The network that judges texture. The name is downloaded.")
    ] = "resnet18",
) -> None:
    """Recognition by PCA, SSIM and texture distance, against an artist's sketches."""
    scores = pipelines.evaluate_sketches(artist, *results, sheet=sheet, resnet=resnet)
    if as_json:
        print(json.dumps([asdict(one) for one in scores], indent=2))
        return
    print("faces  rank-1  rank-5  rank-10    SSIM  texture  results")
    for one in scores:
        print(
            f"{one.faces:5}  {one.rank1:6.1f}  {one.rank5:6.1f}  {one.rank10:7.1f}  {one.ssim:6.3f}  "
            f"{one.texture_distance:7.2f}  {printable(one.results)}"
        )
