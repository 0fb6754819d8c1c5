"""What is wrong with a command is said in one line, before Ray starts."""

import subprocess
import sys

import pytest
from support import files, limner


@pytest.fixture(autouse=True)
def without_ray_or_torch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("blocked")
    for name in ("ray", "torch"):
        (folder / f"{name}.py").write_text(f"raise SystemExit('{name} was imported')")
    monkeypatch.setenv("PYTHONPATH", str(folder))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("run nowhere out", 1, "nowhere does not exist"),
        ("run empty out", 1, "empty is empty"),
        ("run other out", 1, "only 1 other files"),
        ("run photos photos/grace.jpg/out", 1, "cannot write to"),
        ("run photos photos/grace.jpg", 1, "cannot write to"),
        ("run photos gs://bucket", 1, "neither a local path nor an s3:// URI"),
        ("run photos s3://no-such-bucket/out", 1, "NoSuchBucket"),
        ("run photos other", 1, "other/upscaled/mine.txt is in no Limner manifest"),
        ("run photos photos/", 2, "SOURCE and DEST are both"),
        ("run other/upscaled other", 2, "is where the results"),
        ("run photos out --tasks sketch,paint", 2, "tasks must be"),
        ("run photos out --engine slow", 2, "engine must be fast or pcf"),
        ("run photos out --engine pcf", 2, "needs a bank"),
        ("run photos out --engine pcf --bank empty", 1, "no bank in"),
        ("run photos out --bank empty", 2, "are for the pcf engine"),
        ("run photos out --engine pcf --style-weight nan", 2, "style weight must be 0 or more"),
        ("train content photos photos --out out --optimiser sgd", 2, "must be one of muon, adam, adadelta"),
        ("run photos out --upscale-weights photos/grace.jpg", 2, "not a Limner weights file"),
        ("status photos", 1, "no manifest in"),
        ("train fcgan photos --out out --steps 0", 2, "steps must be above 0"),
    ],
)
def test_one_line_names_the_cause_and_nothing_is_touched(photos, tmp_path, arguments, status, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "other/upscaled").mkdir(parents=True)
    (tmp_path / "other/upscaled/mine.txt").write_text("mine")
    before = files(tmp_path)
    finished = limner(*arguments.split(), cwd=tmp_path)
    (line,) = finished.stderr.splitlines()
    assert cause in line
    assert (finished.returncode, finished.stdout) == (status, "")
    assert files(tmp_path) == before


def test_a_name_cannot_drive_the_terminal(tmp_path):
    assert "a\\x1b[2J\\nb does not exist" in limner("run", tmp_path / "a\x1b[2J\nb", tmp_path / "out").stderr


def test_help_loads_nothing_heavy():
    program = "import sys, limner.cli.main; print({'numpy', 'pyarrow', 'boto3'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
