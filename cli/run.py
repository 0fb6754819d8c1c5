"""`limner run`."""

from functools import partial
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .. import pipelines
from ..pipelines.capacity import PRECISIONS, Capacity
from ..pipelines.options import ENGINES, FORMATS, TASKS, Limits, Options, Style
from ..pipelines.selection import Selection
from .counts import print_json, print_preview, print_summary
from .exits import PHOTOS_FAILED, one_line_errors
from .job_file import JobFile
from .progress import progress_display

Weights = Annotated[
    str | None, Option(metavar="FILE", show_default="the shipped ones", help="Weights from `limner train`.")
]


def _in_panel(panel: str, help: str, metavar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel=panel)


_for_choosing, _for_limits = partial(_in_panel, "Which photos"), partial(_in_panel, "Limits")
_for_speed, _for_pcf = partial(_in_panel, "Workers"), partial(_in_panel, "The pcf engine")


@one_line_errors()
def run(
    source: Annotated[str, Argument(metavar="SOURCE", help="A folder, an s3:// prefix, or one photo.")],
    dest: Annotated[str, Argument(metavar="DEST", help="A folder or an s3:// prefix for the results.")],
    tasks: Annotated[str, Option(metavar="LIST", help="sketch, upscale or both.")] = ",".join(TASKS),
    engine: Annotated[str, Option(metavar="|".join(ENGINES), help="What draws the sketches.")] = ENGINES[0],
    aligned: Annotated[
        bool, Option(help="Each photo is an eye-aligned face, so none is searched for.")
    ] = False,
    min_face: Annotated[
        int | None, Option(metavar="PIXELS", show_default="about 28", help="The least height of a face.")
    ] = None,
    largest_face: Annotated[bool, Option(help="Sketch only each photo's largest face.")] = False,
    sketch_scale: Annotated[int, Option(metavar="1-4", help="4 gives 800x1000, for print.")] = 1,
    format: Annotated[
        str | None,
        Option(metavar="|".join(FORMATS), show_default="each source's", help="Of the enlargements."),
    ] = None,
    sketch_weights: Weights = None,
    upscale_weights: Weights = None,
    as_json: Annotated[bool, Option("--json/--no-json", help="Print the summary as JSON.")] = False,
    dry_run: Annotated[bool, _for_choosing("List what would be done, and write nothing.")] = False,
    include: Annotated[list[str] | None, _for_choosing("Only these. Repeatable.", "GLOB")] = None,
    exclude: Annotated[list[str] | None, _for_choosing("Not these. Repeatable.", "GLOB")] = None,
    keys: Annotated[str | None, _for_choosing("Only the paths in this, one on a line.", "FILE")] = None,
    limit: Annotated[int | None, _for_choosing("Only this many, spread over what is left.")] = None,
    retry_failed: Annotated[bool, _for_choosing("Also those that failed and have not changed.")] = False,
    max_file_mb: Annotated[float, _for_limits("A larger file fails.")] = Limits.max_file_mb,
    max_megapixels: Annotated[float, _for_limits("A larger photo fails.")] = Limits.max_megapixels,
    max_enlarged_megapixels: Annotated[
        float, _for_limits("No larger enlargement is made.")
    ] = Limits.max_enlarged_megapixels,
    stall_seconds: Annotated[
        float | None, _for_limits("A photo that takes longer has hung. By default 600, or 3600 for pcf.")
    ] = None,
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
    config: JobFile = None,
) -> None:
    """Sketch every face and enlarge every photo. A rerun does only what is left.

    Exit status: 0 all is well, 3 some photos failed, 2 wrong usage, 1 the run could not finish.
    """
    options = Options(
        tasks=tasks,
        engine=engine,
        bank=bank,
        style=Style(content_weight, style_weight, component_weight, radius, evaluations),
        aligned=aligned,
        min_face=min_face,
        largest_face=largest_face,
        sketch_scale=sketch_scale,
        format=format,
        sketch_weights=sketch_weights,
        upscale_weights=upscale_weights,
        limits=Limits(max_file_mb, max_megapixels, max_enlarged_megapixels, stall_seconds),
    )
    selection = Selection(include or (), exclude or (), keys, limit, retry_failed)
    capacity = Capacity(workers, gpu_share, batch_size, precision)
    if dry_run:
        print_preview(pipelines.preview(source, dest, selection=selection, **options), as_json)
        return
    with progress_display() as show:
        summary = pipelines.run(
            source, dest, selection=selection, capacity=capacity, on_progress=show, **options
        )
    if as_json:
        print_json(summary)
    else:
        print_summary(summary, dest)
    if summary.failed:
        raise typer.Exit(PHOTOS_FAILED)
