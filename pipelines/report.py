"""Writes a run's report: one page that needs no other file, and is small however large the run."""

import logging
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ..cluster.errors import FileError
from ..cluster.storage import Store, open_store
from .layout import REPORT, as_text
from .report_samples import samples
from .stopwatch import STAGES

if TYPE_CHECKING:
    from .job import Summary

FORMAT_VERSION = 1
_SIGNATURE = "<!doctype html>\n<!-- limner.report.format "
_MOST_REASONS, _MOST_NAMES, _MOST_CHARACTERS = 12, 5, 300

_log = logging.getLogger(__name__)


class _Group(NamedTuple):
    reason: str
    photos: int
    names: list[str]  # The first few.


def _by_reason(rows: pa.Table) -> list[_Group]:
    """The largest groups. Reasons that differ only in a path or a number are one."""
    reasons = pc.replace_substring_regex(rows["reason"], r"(?s)^(cannot [a-z ]+) (/|s3://).*: ", r"\1 …: ")
    kinds = pc.replace_substring_regex(reasons, r"\b\d+(,\d+)*(x\d+(,\d+)*)?\b", "N")
    table = pa.table({"name": rows["name"], "reason": reasons, "kind": kinds})
    groups = table.group_by("kind").aggregate([("name", "count"), ("reason", "min"), ("reason", "max")])
    largest = groups.sort_by([("name_count", "descending"), ("kind", "ascending")])[:_MOST_REASONS]
    return [
        _Group(
            group["reason_min"] if group["reason_min"] == group["reason_max"] else group["kind"],
            group["name_count"],
            table["name"].filter(pc.equal(kinds, group["kind"]))[:_MOST_NAMES].to_pylist(),
        )
        for group in largest.to_pylist()
    ]


def _shortened(text: str) -> str:
    half = _MOST_CHARACTERS // 2
    return as_text(text if len(text) <= _MOST_CHARACTERS else f"{text[:half]}…{text[-half:]}")


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def _page(source: Store, dest: Store, summary: "Summary", rows: pa.Table) -> str:
    import jinja2  # Here, so that a run with nothing to report does not wait for it.

    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.filters |= {"number": "{:,}".format, "short": _shortened, "duration": _duration}
    is_done = pc.field("status") == "done"
    troubled = rows.select(["name", "status", "reason"]).filter(pc.field("reason").is_valid())
    sizes = rows.select(["status", "width", "height"]).filter(is_done)
    pixels = pc.sum(pc.multiply(sizes["width"].cast(pa.int64()), sizes["height"]), min_count=0).as_py()
    return templates.from_string(files(__package__).joinpath("report.html.jinja").read_text("utf-8")).render(
        source=source.root,
        dest=dest.root,
        now=datetime.now(UTC),
        summary=summary,
        megapixels=pixels / 1e6,
        stages={one: pc.sum(pc.struct_field(rows["seconds"], one), min_count=0).as_py() for one in STAGES},
        failures=_by_reason(troubled.filter(~is_done)),
        not_enlarged=_by_reason(troubled.filter(is_done)),
        samples=samples(source, dest, rows),
    )


def _is_anothers(dest: Store) -> bool:
    # Looked up before it is read, because a file that may not be read is not a missing one.
    if not open_store(dest.uri(REPORT)).as_file():
        return False
    try:
        present = dest.read(REPORT)
    except FileError:
        return True
    return not present.startswith(_SIGNATURE.encode())


def write_report(source: Store, dest: Store, summary: "Summary", rows: pa.Table) -> None:
    """`rows` are this run's. The run is over, so whatever goes wrong here is only a warning."""
    try:
        if _is_anothers(dest):
            _log.warning("no report was written: %r is not Limner's", dest.uri(REPORT))
            return
        page = f"{_SIGNATURE}{FORMAT_VERSION} -->\n{_page(source, dest, summary, rows)}"
        dest.write(REPORT, page.encode())
    except Exception as error:
        _log.warning("no report was written: %r", error)
