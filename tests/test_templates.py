"""What can be checked of the deployment files without a cloud, Docker or Kubernetes."""

import fcntl
import os
import re
import shlex
import subprocess
import tomllib

import botocore.session
import kubernetes_validate
import pytest
import typer.main
import yaml
from botocore.validate import validate_parameters
from packaging.requirements import Requirement
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.scripts.scripts import start
from support import ROOT

from limner.cli.main import app

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DOCKERFILE = (ROOT / "cluster/Dockerfile").read_text()
PINS = dict(re.findall(r"(\w+)==([\d.]+)", DOCKERFILE))
RAY_JOB = yaml.safe_load((ROOT / "cluster/rayjob.yaml").read_text())["spec"]
NIGHTLY = list(yaml.safe_load_all((ROOT / "cluster/nightly.yaml").read_text()))


@pytest.fixture
def aws():
    """As `ray up` sees it, with Ray's defaults filled in."""
    return prepare_config(yaml.safe_load((ROOT / "ray_config.yaml").read_text()))


def options_of_run(*arguments):
    return typer.main.get_command(app).commands["run"].make_context("run", list(arguments)).params


def check_kubernetes(resource):
    kubernetes_validate.validate(resource, kubernetes_validate.utils.latest_version(), strict=True)


def executable(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_the_aws_cluster_is_valid_for_ray_and_for_ec2(aws):
    validate_config(aws)
    request = botocore.session.get_session().get_service_model("ec2").operation_model("RunInstances")
    for kind in aws["available_node_types"].values():
        validate_parameters(kind["node_config"] | {"MinCount": 1, "MaxCount": 1}, request.input_shape)
        assert kind["node_config"]["IamInstanceProfile"]


def test_rays_unsafe_defaults_are_overridden(aws):
    assert aws["head_setup_commands"] == aws["worker_setup_commands"] == []
    head, worker = (
        start.make_context("start", shlex.split(aws[f"{kind}_start_ray_commands"][-1])[2:]).params
        for kind in ("head", "worker")
    )
    assert head["dashboard_host"] == "127.0.0.1"
    assert head["disable_usage_stats"]
    assert worker["disable_usage_stats"]


def test_every_file_names_the_projects_versions(aws):
    required = {one.name: one.specifier for one in map(Requirement, PROJECT["dependencies"])}
    assert all(PINS[name] in required[name] for name in ("ray", "torch"))
    assert RAY_JOB["rayClusterSpec"]["rayVersion"] == PINS["ray"]
    assert f"FROM python:{(ROOT / '.python-version').read_text().strip()}-" in DOCKERFILE
    head = RAY_JOB["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"][0]
    assert {image.rpartition(":")[2] for image in (aws["docker"]["image"], head["image"])} == {
        PROJECT["version"]
    }


def test_the_image_is_built_from_all_that_the_package_needs():
    sent = re.findall(r"^!(.+)", (ROOT / "cluster/Dockerfile.dockerignore").read_text(), re.MULTILINE)
    folders = [path.parent.name for path in ROOT.glob("*/__init__.py")]
    assert {*folders, PROJECT["readme"], *PROJECT["license-files"], "pyproject.toml"} == set(sent)


def test_kubernetes_would_take_the_schedule_and_the_jobs_pods():
    cluster = RAY_JOB["rayClusterSpec"]
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}} | one["template"] for one in groups
    ]
    for resource in [*NIGHTLY, *pods]:
        check_kubernetes(resource)
    with pytest.raises(kubernetes_validate.ValidationError):
        check_kubernetes(NIGHTLY[0] | {"spec": NIGHTLY[0]["spec"] | {"concurency": "Forbid"}})


def test_the_job_file_and_the_kubernetes_job_are_the_same_run():
    typed = options_of_run(*shlex.split(RAY_JOB["entrypoint"].removeprefix("limner run")))
    assert options_of_run("--config", str(ROOT / "cluster/job.yaml")) | {"config": None} == typed


@pytest.mark.parametrize(
    ("last_night", "tonight", "changes", "code"),
    [
        ("", "Complete SUCCEEDED", ["create"], 0),
        ("Complete", "Complete SUCCEEDED", ["delete", "create"], 0),
        ("Failed", "Failed FAILED", ["delete", "create"], 1),
        ("", "Complete STOPPED", ["create"], 1),
        ("Running", "", [], 1),
    ],
)
def test_the_kubernetes_schedule_replaces_only_a_job_that_has_ended(
    tmp_path, last_night, tonight, changes, code
):
    assert NIGHTLY[0]["spec"]["concurrencyPolicy"] == "Forbid"
    (tmp_path / "state").write_text(last_night)
    (tmp_path / "changes").touch()
    kubectl = """case "$*" in
        create*) test ! -s state && echo Running >state && echo create >>changes ;;
        delete*) : >state; echo delete >>changes ;;
        *jobDeploymentStatus*) cut -d' ' -f1 state ;;
        *jobStatus*) cut -d' ' -f2 state ;;
    esac"""
    executable(tmp_path / "kubectl", kubectl)
    executable(tmp_path / "sleep", f"test -e slept && echo {tonight} >state; touch slept")
    [container] = NIGHTLY[0]["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    environment = {"PATH": f"{tmp_path}:{os.defpath}"}
    finished = subprocess.run(
        container["command"] + container["args"], cwd=tmp_path, env=environment, timeout=60
    )
    assert (finished.returncode, (tmp_path / "changes").read_text().split()) == (code, changes)


def test_the_crontab_skips_a_night_while_the_last_is_running(tmp_path):
    command = (ROOT / "cluster/nightly.crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    executable(tmp_path / "limner/.venv/bin/limner", 'echo "$@" >>calls; exit 3')

    def night():
        return subprocess.run(command, shell=True, env={"HOME": tmp_path, "PATH": os.defpath}).returncode

    with (tmp_path / "limner/nightly.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert night() == 1
    assert night() == 3
    assert (tmp_path / "limner/calls").read_text() == "run --config job.yaml\n"
