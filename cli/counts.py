"""Puts a run's or a destination's counts into words."""

from typing import TYPE_CHECKING

from .exits import printable

if TYPE_CHECKING:
    from ..pipelines import Status

_MOST_PROBLEMS = 10


def print_counts(status: "Status", **more: int) -> None:
    always = {"done": status.done, "failed": status.failed}
    if_any = {
        "enlargements": status.upscaled,
        "sketches": status.sketches,
        "without a face": status.no_face,
        "too large to enlarge": status.too_large,
    } | {name.replace("_", " "): number for name, number in more.items()}
    for name, number in (always | {name: number for name, number in if_any.items() if number}).items():
        print(f"  {name:<22}{number:>9,}")
    for problem in status.problems[:_MOST_PROBLEMS]:
        print(printable(f"{problem.name}: {problem.reason}"))
    if (unlisted := status.failed + status.too_large - _MOST_PROBLEMS) > 0:
        print(f"... and {unlisted:,} more in the manifest")


def photos(number: int) -> str:
    return f"{number:,} photo{'' if number == 1 else 's'}"
