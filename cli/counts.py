"""Puts a run's, a plan's or a destination's counts into words."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from .exits import printable

if TYPE_CHECKING:
    from ..pipelines import Preview, Status, Summary


def photos(number: int) -> str:
    return f"{number:,} photo{'' if number == 1 else 's'}"


def print_json(counts: Any) -> None:
    print(json.dumps(asdict(counts), indent=2))


def _print_table(if_any: dict[str, int], **always: int) -> None:
    for name, number in (always | {name: number for name, number in if_any.items() if number}).items():
        print(f"  {name:<30}{number:>9,}")


def _skipped(counts: "Summary | Preview") -> dict[str, int]:
    return {
        "already up to date": counts.up_to_date,
        "failed before, unchanged": counts.failed_before,
        "beyond the limit": counts.beyond_limit,
        "not selected": counts.not_selected,
        "other files ignored": counts.ignored,
    }


def print_counts(status: "Status", more: dict[str, int] | None = None) -> None:
    if_any = {
        "enlargements": status.upscaled,
        "sketches": status.sketches,
        "without a face": status.no_face,
        "too large to enlarge": status.too_large,
        "deleted from the source": status.source_deleted,
    }
    _print_table(if_any | (more or {}), done=status.done, failed=status.failed)
    for problem in status.problems:
        print(printable(f"{problem.name}: {problem.reason}"))
    if unlisted := status.failed + status.too_large - len(status.problems):
        print(f"... and {unlisted:,} more, which `limner status --all` lists")


def print_summary(summary: "Summary", dest: str) -> None:
    if summary.photos:
        print(f"{photos(summary.photos)} in {summary.seconds:.1f} s, into {printable(dest)}")
        print_counts(summary, _skipped(summary))
    else:
        print(f"Nothing to do in {printable(dest)}")
        _print_table(_skipped(summary) | {"deleted from the source": summary.source_deleted})


def print_preview(preview: "Preview", as_json: bool) -> None:
    if as_json:
        print(json.dumps(vars(preview) | {"planned": [one._asdict() for one in preview.planned]}, indent=2))
        return
    for name, tasks, cause in preview.planned:
        print(printable(f"{name}: {' and '.join(tasks)} ({cause})"))
    print(f"{photos(preview.photos)} would be worked on")
    _print_table(preview.causes | _skipped(preview))
