"""`limner run`."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from .. import pipelines
from ..pipelines.capacity import PRECISIONS, Capacity
from ..pipelines.options import ENGINES, FORMATS, TASKS, Style
from .counts import photos, print_counts
from .exits import PHOTOS_FAILED, one_line_errors, printable
from .progress import progress_display

Weights = Annotated[
    str | None, Option(metavar="FILE", show_default="the shipped ones", help="Weights from `limner train`.")
]


def _for_pcf(help: str, metavar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="The pcf engine")


def _for_speed(help: str, metavar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Workers")


@one_line_errors()
def run(
    source: Annotated[str, Argument(metavar="SOURCE", help="A folder, an s3:// prefix, or one photo.")],
    dest: Annotated[str, Argument(metavar="DEST", help="A folder or an s3:// prefix for the results.")],
    tasks: Annotated[str, Option(metavar="LIST", help="sketch, upscale or both.")] = ",".join(TASKS),
    engine: Annotated[str, Option(metavar="|".join(ENGINES), help="What draws the sketches.")] = ENGINES[0],
    aligned: Annotated[
        bool, Option("--aligned", help="Each photo is an eye-aligned face, so none is searched for.")
    ] = False,
    format: Annotated[
        str | None,
        Option(metavar="|".join(FORMATS), show_default="each source's", help="Of the enlargements."),
    ] = None,
    sketch_weights: Weights = None,
    upscale_weights: Weights = None,
    workers: Annotated[int | None, _for_speed("By default as many as fit.")] = None,
    gpu_share: Annotated[float | None, _for_speed("Of a GPU, for each worker; 0 uses none.")] = None,
    batch_size: Annotated[int | None, _for_speed("The most photos in the networks at once.")] = None,
    precision: Annotated[str | None, _for_speed("By default the fastest.", "|".join(PRECISIONS))] = None,
    bank: Annotated[str | None, _for_pcf("From `limner bank build`.", metavar="LOCATION")] = None,
    content_weight: Annotated[float, _for_pcf("Keeps to the content image.")] = Style.content_weight,
    style_weight: Annotated[float, _for_pcf("Asks for the artist's strokes.")] = Style.style_weight,
    component_weight: Annotated[float, _for_pcf("The same, from eyes to mouth.")] = Style.component_weight,
    radius: Annotated[int, _for_pcf("How many cells away a patch may match; 17 is all.")] = Style.radius,
    evaluations: Annotated[int, _for_pcf("Of the loss. Time is in proportion.")] = Style.evaluations,
) -> None:
    """Sketch every face and enlarge every photo. A rerun does only what is left.

    Exit status: 0 all is well, 3 some photos failed, 2 wrong usage, 1 the run could not finish.
    """
    with progress_display() as show:
        summary = pipelines.run(
            source,
            dest,
            tasks=tasks,
            engine=engine,
            bank=bank,
            style=Style(content_weight, style_weight, component_weight, radius, evaluations),
            aligned=aligned,
            format=format,
            sketch_weights=sketch_weights,
            upscale_weights=upscale_weights,
            capacity=Capacity(workers, gpu_share, batch_size, precision),
            on_progress=show,
        )
    if not summary.photos:
        print(f"Nothing to do: {photos(summary.up_to_date)} up to date in {printable(dest)}")
        return
    print(f"{photos(summary.photos)} in {summary.seconds:.1f} s, into {printable(dest)}")
    print_counts(summary, already_up_to_date=summary.up_to_date, other_files_ignored=summary.ignored)
    if summary.failed:
        raise typer.Exit(PHOTOS_FAILED)
