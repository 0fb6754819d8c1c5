"""`limner eval`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument, Option

from .. import pipelines
from .exits import one_line_errors, printable
from .job_file import JobFile

app = typer.Typer(help="Score results, Limner's or another tool's.", no_args_is_help=True)

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Sheet = Annotated[str | None, Option(metavar="PNG", help="Write them side by side here.")]


@app.command()
@one_line_errors()
def sketches(
    artist: Annotated[str, Argument(metavar="ARTIST", help="The artist's eye-aligned sketches.")],
    results: Annotated[list[str], Argument(metavar="RESULTS...", help="Sketches of the same names.")],
    as_json: AsJson = False,
    sheet: Sheet = None,
    resnet: Annotated[
        str, Option(metavar="resnet18|FILE", help="The network that judges texture. The name is downloaded.")
    ] = "resnet18",
    config: JobFile = None,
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


@app.command()
@one_line_errors()
def upscales(
    originals: Annotated[str, Argument(metavar="ORIGINALS", help="The photos before they were reduced.")],
    results: Annotated[list[str], Argument(metavar="RESULTS...", help="Enlargements of the same names.")],
    inputs: Annotated[
        str | None,
        Option(metavar="LOCATION", show_default="the originals, reduced", help="What was enlarged."),
    ] = None,
    as_json: AsJson = False,
    sheet: Sheet = None,
    config: JobFile = None,
) -> None:
    """PSNR and SSIM against the originals, beside bicubic's."""
    scores = pipelines.evaluate_upscales(originals, *results, inputs=inputs, sheet=sheet)
    if as_json:
        print(json.dumps([asdict(one) for one in scores], indent=2))
        return
    print("photos    PSNR  over bicubic    SSIM  results")
    for one in scores:
        print(
            f"{one.photos:6}  {one.psnr:6.2f}  {one.over_bicubic:+12.2f}  {one.ssim:6.3f}  "
            f"{printable(one.results)}"
        )
