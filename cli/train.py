"""`limner train`."""

from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from .. import pipelines
from ..pipelines.training.settings import (
    ADADELTA_LEARNING_RATE,
    CONTENT_SCHEDULE,
    FCGAN_SCHEDULE,
    OPTIMISERS,
    SKETCH_SCHEDULE,
    Resources,
    Schedule,
)
from .bank import VggChoice
from .exits import one_line_errors, printable

app = typer.Typer(help="Train weights on Ray Train. The same command resumes.", no_args_is_help=True)

AlignedPhotos = Annotated[str, Argument(help="Eye-aligned photos, such as BANK/photos.")]
AlignedSketches = Annotated[str, Argument(help="An artist's sketches of them, aligned and named alike.")]
Out = Annotated[str, Option(metavar="LOCATION", help="Where the weights and checkpoints go.")]
Steps = Annotated[int, Option(help="Length of the training.")]
BatchSize = Annotated[int, Option(help="Examples in a step, over all workers.")]
LearningRate = Annotated[float, Option(help="The peak rate.")]
Seed = Annotated[int, Option(help="Decides the first weights and the examples.")]
Workers = Annotated[int | None, Option(show_default="one for each GPU, or one", help="Processes that train.")]
Threads = Annotated[int | None, Option(show_default="an even share", help="CPUs for each worker.")]
StartFrom = Annotated[str | None, Option(metavar="WEIGHTS", help="Fine-tune these weights.")]


def _print_news(steps: int, news: dict[str, float] | str) -> None:
    if isinstance(news, str):
        print(printable(news), flush=True)
        return
    figures = "  ".join(f"{name} {value:.4g}" for name, value in news.items() if name != "step")
    print(f"step {news['step']:,}/{steps:,}  {figures}", flush=True)


@app.command()
@one_line_errors()
def fcgan(
    photos: Annotated[list[str], Argument(help="Folders or S3 prefixes of sharp photos.")],
    out: Out,
    steps: Steps = FCGAN_SCHEDULE.steps,
    batch_size: BatchSize = FCGAN_SCHEDULE.batch_size,
    learning_rate: LearningRate = FCGAN_SCHEDULE.learning_rate,
    seed: Seed = 0,
    workers: Workers = None,
    threads: Threads = None,
    start_from: StartFrom = None,
) -> None:
    """Train the enlarger: FCGAN's compact generator."""
    schedule, resources = Schedule(steps, batch_size, learning_rate, seed), Resources(workers, threads)
    listener = partial(_print_news, steps)
    trained = pipelines.train_fcgan(
        photos, out, schedule=schedule, resources=resources, start_from=start_from, listener=listener
    )
    print(f"Use it with: limner run --upscale-weights {trained.weights}")


@app.command()
@one_line_errors()
def content(
    photos: AlignedPhotos,
    sketches: AlignedSketches,
    out: Out,
    steps: Steps = CONTENT_SCHEDULE.steps,
    batch_size: BatchSize = CONTENT_SCHEDULE.batch_size,
    optimiser: Annotated[
        str, Option(metavar="|".join(OPTIMISERS), help="The paper's is adadelta.")
    ] = CONTENT_SCHEDULE.optimiser,
    learning_rate: Annotated[
        float | None,
        Option(
            show_default=f"{CONTENT_SCHEDULE.learning_rate}, or {ADADELTA_LEARNING_RATE} for adadelta",
            help="The peak rate.",
        ),
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    threads: Threads = None,
    start_from: StartFrom = None,
) -> None:
    """Train the pcf engine's content network."""
    if learning_rate is None:
        learning_rate = ADADELTA_LEARNING_RATE if optimiser == "adadelta" else CONTENT_SCHEDULE.learning_rate
    schedule = Schedule(steps, batch_size, learning_rate, seed, optimiser)
    resources = Resources(workers, threads)
    trained = pipelines.train_content(
        photos,
        sketches,
        out,
        schedule=schedule,
        resources=resources,
        start_from=start_from,
        listener=partial(_print_news, steps),
    )
    print(f"Use it with: limner run --engine pcf --sketch-weights {trained.weights}")


@app.command()
@one_line_errors()
def sketch(
    photos: AlignedPhotos,
    sketches: AlignedSketches,
    out: Out,
    masks: Annotated[
        str | None, Option(metavar="LOCATION", help="The photos' masks, white on the person.")
    ] = None,
    unpaired: Annotated[str | None, Option(metavar="LOCATION", help="Any photos of faces.")] = None,
    unpaired_masks: Annotated[str | None, Option(metavar="LOCATION", help="Their masks.")] = None,
    vgg: VggChoice = "vgg16",
    steps: Steps = SKETCH_SCHEDULE.steps,
    batch_size: BatchSize = SKETCH_SCHEDULE.batch_size,
    learning_rate: LearningRate = SKETCH_SCHEDULE.learning_rate,
    seed: Seed = 0,
    workers: Workers = None,
    threads: Threads = None,
    start_from: StartFrom = None,
) -> None:
    """Train the fast engine's sketch network."""
    schedule, resources = Schedule(steps, batch_size, learning_rate, seed), Resources(workers, threads)
    trained = pipelines.train_sketch(
        photos,
        sketches,
        out,
        masks=masks,
        unpaired=unpaired,
        unpaired_masks=unpaired_masks,
        vgg=vgg,
        schedule=schedule,
        resources=resources,
        start_from=start_from,
        listener=partial(_print_news, steps),
    )
    print(f"Use it with: limner run --sketch-weights {trained.weights}")
