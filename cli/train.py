"""`limner train`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from .. import pipelines
from ..pipelines.errors import UsageError
from ..pipelines.training.settings import (
    ADADELTA_LEARNING_RATE,
    CONTENT_SCHEDULE,
    GENERATORS,
    OPTIMISERS,
    SKETCH_SCHEDULE,
    Fcgan,
    Resources,
    Schedule,
)
from .exits import one_line_errors, printable
from .job_file import JobFile

if TYPE_CHECKING:
    from ..pipelines.training.launch import Trained

app = typer.Typer(help="Train weights on Ray Train. The same command resumes.", no_args_is_help=True)


def _of_schedule(help: str, **more: Any) -> Any:
    return Option(help=help, show_default="the model's own", rich_help_panel="Schedule", **more)


AlignedPhotos = Annotated[str, Argument(help="Eye-aligned photos, such as BANK/photos.")]
AlignedSketches = Annotated[str, Argument(help="An artist's sketches of them, aligned and named alike.")]
Out = Annotated[str, Option(metavar="LOCATION", help="Where the weights, checkpoints and curves go.")]
Steps = Annotated[int | None, _of_schedule("Length of the training.")]
Minutes = Annotated[float | None, Option(help="Its length in time instead.", rich_help_panel="Schedule")]
BatchSize = Annotated[int | None, _of_schedule("Examples in a step, over all workers.")]
Optimiser = Annotated[str | None, _of_schedule("What follows the gradients.", metavar="|".join(OPTIMISERS))]
LearningRate = Annotated[float | None, _of_schedule("The peak rate.")]
Seed = Annotated[int, Option(help="Decides the first weights and the examples.", rich_help_panel="Schedule")]
Workers = Annotated[int | None, Option(show_default="one for each GPU, or one", help="Processes that train.")]
Threads = Annotated[int | None, Option(show_default="an even share", help="CPUs for each worker.")]
StartFrom = Annotated[str | None, Option(metavar="FILE|shipped", help="Fine-tune these weights.")]


def _schedule(usual: Schedule, options: dict[str, Any]) -> Schedule:
    """`usual`, but for those of a command's options that were given."""
    given = {name: options[name] for name in vars(usual) if options[name] is not None}
    if "minutes" in given:
        if "steps" in given:
            raise UsageError("give --steps or --minutes, not both")
        given["steps"] = None
    if given.get("optimiser") == "adadelta":
        given.setdefault("learning_rate", ADADELTA_LEARNING_RATE)
    return replace(usual, **given)


def _shared_options(usual: Schedule, context: typer.Context) -> dict[str, Any]:
    options = dict(context.params)
    # A length on the command line overrides a job file's, in either unit.
    typed = {
        name
        for name in ("steps", "minutes")
        if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE"
    }
    if typed:
        options |= dict.fromkeys({"steps", "minutes"} - typed)
    return {
        "schedule": _schedule(usual, options),
        "resources": Resources(options["workers"], options["threads"]),
        "start_from": options["start_from"],
        "listener": _print_news,
    }


def _print_news(news: dict[str, float] | str) -> None:
    if isinstance(news, str):
        print(printable(news), flush=True)
        return
    figures = (f"{name} {value:.4g}" for name, value in news.items() if name not in ("step", "progress"))
    print(f"step {news['step']:,} ({news['progress']:.0%})", *figures, sep="  ", flush=True)


def _print_end(trained: "Trained", option: str) -> None:
    if trained.skipped:
        print(f"Files skipped: {len(trained.skipped):,}")
    print(f"Use it with: limner run {option} {printable(trained.weights)}")


@app.command()
@one_line_errors()
def fcgan(
    context: typer.Context,
    photos: Annotated[list[str], Argument(help="Folders or S3 prefixes of sharp photos.")],
    out: Out,
    generator: Annotated[str, Option(metavar="|".join(GENERATORS), help="Which network.")] = Fcgan.generator,
    width: Annotated[int, Option(help="Of the paper's generator and the discriminator.")] = Fcgan.width,
    adversarial_weight: Annotated[
        float | None, Option(help="Train against the discriminator, which counts this much.")
    ] = None,
    clean: Annotated[bool, Option(help="Add no blur, grain or JPEG, as in the paper.")] = False,
    steps: Steps = None,
    minutes: Minutes = None,
    batch_size: BatchSize = None,
    optimiser: Optimiser = None,
    learning_rate: LearningRate = None,
    seed: Seed = 0,
    workers: Workers = None,
    threads: Threads = None,
    start_from: StartFrom = None,
    config: JobFile = None,
) -> None:
    """Train the enlarger: FCGAN's generator, compact or as published."""
    choice = Fcgan(generator, width, adversarial_weight, clean)
    options = _shared_options(choice.usual_schedule, context)
    _print_end(pipelines.train_fcgan(photos, out, fcgan=choice, **options), "--upscale-weights")


@app.command()
@one_line_errors()
def content(
    context: typer.Context,
    photos: AlignedPhotos,
    sketches: AlignedSketches,
    out: Out,
    steps: Steps = None,
    minutes: Minutes = None,
    batch_size: BatchSize = None,
    optimiser: Optimiser = None,
    learning_rate: LearningRate = None,
    seed: Seed = 0,
    workers: Workers = None,
    threads: Threads = None,
    start_from: StartFrom = None,
    config: JobFile = None,
) -> None:
    """Train the pcf engine's content network."""
    options = _shared_options(CONTENT_SCHEDULE, context)
    _print_end(pipelines.train_content(photos, sketches, out, **options), "--engine pcf --sketch-weights")


@app.command()
@one_line_errors()
def sketch(
    context: typer.Context,
    photos: AlignedPhotos,
    sketches: AlignedSketches,
    out: Out,
    masks: Annotated[
        str | None, Option(metavar="LOCATION", help="The photos' masks, white on the person.")
    ] = None,
    unpaired: Annotated[str | None, Option(metavar="LOCATION", help="Any photos of faces.")] = None,
    unpaired_masks: Annotated[str | None, Option(metavar="LOCATION", help="Their masks.")] = None,
    resnet: Annotated[str, Option(metavar="FILE", help="ResNet-18's weights, for the loss.")] = "resnet18-tv",
    steps: Steps = None,
    minutes: Minutes = None,
    batch_size: BatchSize = None,
    optimiser: Optimiser = None,
    learning_rate: LearningRate = None,
    seed: Seed = 0,
    workers: Workers = None,
    threads: Threads = None,
    start_from: StartFrom = None,
    config: JobFile = None,
) -> None:
    """Train the fast engine's sketch network."""
    options = _shared_options(SKETCH_SCHEDULE, context)
    trained = pipelines.train_sketch(
        photos,
        sketches,
        out,
        masks=masks,
        unpaired=unpaired,
        unpaired_masks=unpaired_masks,
        resnet=resnet,
        **options,
    )
    _print_end(trained, "--sketch-weights")
