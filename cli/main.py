"""The entry point. Commands import their work when they run, so `--help` answers at once."""

import gc
import signal

import typer

from . import bank, evaluate, train
from .run import run
from .status import status

app = typer.Typer(
    help="Pencil sketches of every face and 4x enlargements of every photo, from a folder or S3.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _set_up_process() -> None:
    # `ray job stop`, Kubernetes and systemd all stop a command with SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Imports and plans make many objects and little garbage. Collecting as often as usual slows both.
    gc.set_threshold(100_000)


app.command()(run)
app.command()(status)
app.add_typer(bank.app, name="bank")
app.add_typer(train.app, name="train")
app.add_typer(evaluate.app, name="eval")
