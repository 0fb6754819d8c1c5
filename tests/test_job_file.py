"""Job files, as the commands read them."""

import json
import shutil
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from limner import pipelines
from limner.cli.main import app
from limner.cluster.storage import write_file

JOB = """\
# Le modèle de 1950
version: 1
photos: [scans, "010"]
out: no
learning-rate: 1e-3
batch_size: 4
steps: 7
clean: true
start-from:
"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Runs `train fcgan` on a job file, up to where it would train. Gives the result and what was asked."""

    def record(photos, out, **options):
        vars(asked).update(options, photos=photos, out=out)
        return SimpleNamespace(skipped=[], weights="")

    def invoke(content, *flags, location="job.yaml"):
        write_file(location, content.encode() if isinstance(content, str) else content)
        return CliRunner().invoke(app, ["train", "fcgan", *flags, "--config", location]), asked

    asked = SimpleNamespace()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(vars(pipelines), "train_fcgan", record)
    return invoke


@pytest.mark.parametrize(
    "content",
    [JOB, JOB.replace("\n", "\r\n").encode("utf-8-sig"), JOB.encode("utf-16")],
    ids=["plain", "windows", "utf-16"],
)
def test_it_gives_arguments_and_options_as_typed(train, content):
    result, asked = train(content)
    assert result.exit_code == 0, result.output
    assert (asked.photos, asked.out, asked.start_from) == (["scans", "010"], "no", None)
    assert (asked.schedule.learning_rate, asked.schedule.batch_size, asked.schedule.steps) == (0.001, 4, 7)
    assert asked.fcgan.clean


def test_flags_override_it(train):
    _, asked = train(JOB, "other", "--batch-size", "2", "--minutes", "5", "--no-clean")
    assert (asked.photos, asked.out, asked.fcgan.clean) == (["other"], "no", False)
    assert (asked.schedule.batch_size, asked.schedule.steps, asked.schedule.minutes) == (2, None, 5)


def test_a_list_gives_a_repeated_flag_or_the_tasks(photos, tmp_path):
    for name in ("a.jpg", "b.jpg"):
        shutil.copy(photos / "grace.jpg", photos / name)
    job = f"source: {photos}\ndest: {tmp_path}/out\ntasks: [upscale, sketch]\nexclude: [a*, b*]\njson: yes"
    (tmp_path / "job.yaml").write_text(job)
    result = CliRunner().invoke(app, ["run", "--dry-run", "--config", str(tmp_path / "job.yaml")])
    planned = json.loads(result.stdout)["planned"]
    assert [(one["name"], one["tasks"]) for one in planned] == [("grace.jpg", ["sketch", "upscale"])]


@pytest.mark.s3
def test_it_may_be_on_s3(train, s3):
    assert train("photos: scans\nout: there", location=f"{s3}/job.yaml")[1].photos == ["scans"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("out: a\nbach-size: 4", "line 2: unknown key 'bach-size'; did you mean 'batch-size'?"),
        ("aws_secret: hunter2", "line 1: unknown key 'aws_secret'; the keys are photos, out, generator"),
        ("steps: 1\nsteps: 2", "line 2: 'steps' is given twice"),
        ("steps: many", "line 1: steps: "),
        ("out: [a, b]", "line 1: out: it takes one value"),
        ("out:\n  bucket: a", "line 1: out: it takes nothing nested"),
        ("version: 2", "line 1: this Limner reads job files of version 1 only"),
        ("out: a\n\tsecret: hunter2", "line 2: not YAML"),
        ("steps=4", "'key: value' on each line"),
        ("out: é".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(train, content, said):
    result, asked = train(content)
    assert (result.exit_code, vars(asked)) == (2, {})
    assert result.stderr.startswith("limner: job.yaml")
    assert said in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert "hunter2" not in result.output
