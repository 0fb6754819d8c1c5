"""The report page."""

import base64
from dataclasses import fields
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from PIL import Image, ImageOps
from support import opened, portrait, psnr, saved

from limner.cluster.storage import open_store
from limner.pipelines import Summary
from limner.pipelines.counts import count
from limner.pipelines.manifest import Row, to_table
from limner.pipelines.report import write_report

MARKUP = "<img src=x onerror=\"document.title='run'\"> & <b>{{ 7 * 7 }}.png"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.texts, self.tags, self.links = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts += [data.strip()] if data.strip() else []

    def after(self, text, number=1):
        return self.texts[self.texts.index(text) + 1 :][:number]

    def before(self, text):
        return self.texts[self.texts.index(text) - 1]


def summary_of(rows):
    nothing = {field.name: 0 for field in fields(Summary)}
    return Summary(**nothing | vars(count(rows)) | {"up_to_date": 9, "seconds": 2})


@pytest.fixture
def archive(location):
    """A finished run's files. `archive.done(name)` adds a photo, whose enlargement is its negative."""
    source, dest = open_store(f"{location}/photos"), open_store(f"{location}/out")
    photo = portrait()

    def done(name):
        source.write(name, saved(photo))
        dest.write(f"upscaled/{name}", saved(ImageOps.invert(photo).resize((688, 800), Image.BICUBIC), "BMP"))
        dest.write(f"sketches/{name}.0.png", saved(Image.new("L", (200, 250), 200)))
        outputs = {"upscaled": f"upscaled/{name}", "sketches": [f"sketches/{name}.0.png"]}
        facts = {"sketch_fingerprint": "a", "upscale_fingerprint": "b", "width": 172, "height": 200}
        return Row(name, source.uri(name), "", 1, seconds={"find": 1, "upscale": 3}, **outputs, **facts)

    def failed(name, reason):
        return Row(name, source.uri(name), "", 1, status="failed", reason=reason)

    def report(rows):
        table = to_table(rows)
        write_report(source, dest, summary_of(table), table)
        return dest.read("report.html").decode()

    return SimpleNamespace(source=source, dest=dest, done=done, failed=failed, report=report)


def test_it_counts_times_and_groups(archive):
    page = Page(
        archive.report(
            [
                archive.done("a.png"),
                archive.done("b.png"),
                archive.failed("raw.cr2", ".cr2 files are not read"),
            ]
            + [archive.failed(f"{n}.jpg", f"cannot read s3://a/{'b' * n}: Denied (Access)") for n in range(3)]
            + [archive.failed(f"cut{n}.jpg", f"truncated ({n} bytes not processed)") for n in range(2)]
        )
    )
    figures = [page.after(label)[0] for label in ("Done", "Failed", "Already up to date", "Photos a second")]
    assert figures == ["2", "6", "9", "4.00"]
    assert page.after("upscale", 3) == ["6.0 s", "750.0", "75%"]
    assert page.before("cannot read …: Denied (Access)") == "3"
    assert page.after("truncated (N bytes not processed)", 2) == ["cut0.jpg", "cut1.jpg"]
    assert page.before(".cr2 files are not read") == "1"


def test_a_sample_shows_the_same_place_before_and_after(archive):
    links = Page(archive.report([archive.done("a.png")])).links
    photo, before, after, sketch = (opened(base64.b64decode(link.partition(",")[2])) for link in links)
    assert psnr(photo, portrait()) > 28
    assert psnr(before, ImageOps.invert(after)) > 35
    assert sketch.getextrema() == (200, 200)


def test_it_is_small_however_much_went_wrong(archive):
    words = [str(number).translate(str.maketrans("0123456789", "abcdefghij")) for number in range(5000)]
    failures = [archive.failed("<" * 1000 + word, word + " &" * 1000) for word in words for _ in range(6)]
    html = archive.report([archive.done(f"{number}.png") for number in range(8)] + failures)
    assert len(html) < 600_000
    assert Page(html).before("Other reasons") == f"{30_000 - 12 * 6:,}"
    assert len(Page(html).links) == 6 * 4


def test_names_and_reasons_stay_text(archive):
    page = Page(archive.report([archive.done(MARKUP), archive.failed(MARKUP, MARKUP)]))
    assert page.texts.count(MARKUP) == 3
    assert "b" not in page.tags
    assert [link[:5] for link in page.links] == ["data:"] * 4


def test_only_its_own_report_is_replaced(archive, caplog):
    archive.report([archive.done("a.png")])
    assert "a.png" not in archive.report([])
    assert not caplog.messages
    archive.dest.write("report.html", b"<h1>Mine</h1>")
    assert archive.report([]) == "<h1>Mine</h1>"
    assert "is not Limner's" in caplog.text


def test_a_sample_that_has_gone_is_left_out(archive):
    rows = [archive.done("gone.png"), archive.done("here.png")]
    archive.source.delete("gone.png")
    assert {"gone.png", "here.png"} & set(Page(archive.report(rows)).texts) == {"here.png"}


def test_a_report_that_cannot_be_written_is_only_a_warning(tmp_path, caplog):
    (tmp_path / "report.html").mkdir()
    store, rows = open_store(tmp_path), to_table([])
    write_report(store, store, summary_of(rows), rows)
    assert "no report was written" in caplog.text
    assert "Is a directory" in caplog.text
