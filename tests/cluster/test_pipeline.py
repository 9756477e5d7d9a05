"""The compiled pipeline, for what `kfp.local` ignores."""

import pytest
from google.protobuf.json_format import ParseDict
from kfp.compiler import Compiler
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineDeploymentConfig, PipelineSpec, PlatformSpec
from ruamel.yaml import YAML

from trapline.cluster import Job
from trapline.cluster.spec import PIPELINE_YAML
from trapline.errors import TraplineError
from trapline.project.dvc_file import render_dvc_file

REPOSITORY = "https://example.org/survey.git"
PIPELINE, PLATFORM = YAML(typ="safe").load_all(PIPELINE_YAML)
PODS = PLATFORM["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
BODY = PIPELINE["components"]["comp-exit-handler-1"]["dag"]["tasks"]
LOOP = PIPELINE["components"]["comp-for-loop-2"]["dag"]
TASKS = {name: task for name, task in (BODY | LOOP["tasks"]).items() if name != "for-loop-2"}


def producer(source):
    """The task that made an artifact, followed into and out of the loop."""
    if outer := source.get("componentInputArtifact"):
        return producer(BODY["for-loop-2"]["inputs"]["artifacts"][outer])
    made = source["taskOutputArtifact"]
    if made["producerTask"] != "for-loop-2":
        return made["producerTask"]
    return LOOP["outputs"]["artifacts"][made["outputArtifactKey"]]["artifactSelectors"][0]["producerSubtask"]


def test_dvc_and_kubeflow_have_the_same_stages_edges_and_fan_out():
    entries = YAML(typ="safe").load(render_dvc_file())["stages"]
    stages = {name: entry.get("do", entry) for name, entry in entries.items()}
    outs = {
        name: out if isinstance(out := stage["outs"][0], str) else next(iter(out)) for name, stage in stages.items()
    }
    dvc = {
        name: {other for other, out in outs.items() for dep in stage["deps"] if f"{out}/".startswith(f"{dep}/")}
        for name, stage in stages.items()
    }
    kubeflow = {name: set(map(producer, task["inputs"].get("artifacts", {}).values())) for name, task in TASKS.items()}
    assert kubeflow == dvc | {"resolve": set(), "teach": dvc["train"], "train": dvc["train"] | {"teach"}}
    assert set(LOOP["tasks"]) == {name for name, entry in entries.items() if "foreach" in entry}


def test_the_shipped_yaml_is_what_the_source_compiles_to(tmp_path):
    from pipelines.retrain import retrain

    Compiler().compile(retrain, str(tmp_path / "fresh.yaml"))
    assert list(YAML(typ="safe").load_all(tmp_path / "fresh.yaml")) == [PIPELINE, PLATFORM], "python -m pipelines"


def test_git_and_the_registry_are_never_cached_and_every_task_is_retried():
    tasks = TASKS | {"close": PIPELINE["root"]["dag"]["tasks"]["close"]}
    uncached = {name for name, task in tasks.items() if not task["cachingOptions"].get("enableCache")}
    assert uncached == {"resolve", "register", "promote", "report", "close"}
    assert all(task["retryPolicy"]["maxRetryCount"] for task in tasks.values())


def test_secrets_come_by_reference_to_the_tasks_that_need_them_and_nothing_is_installed():
    def holders(variable):
        uses = {name.removeprefix("exec-"): pod.get("secretAsEnv", ()) for name, pod in PODS.items()}
        return {name for name in uses for use in uses[name] for key in use["keyToEnv"] if key["envVar"] == variable}

    assert holders("TRAPLINE_GIT_TOKEN") == {"resolve"}
    assert holders("TRAPLINE_WEBHOOK_URL") == {"promote", "close"}
    assert holders("AWS_SECRET_ACCESS_KEY") >= {"resolve", "ingest", "split", "train", "evaluate", "audit", "promote"}
    assert set(PIPELINE["root"]["inputDefinitions"]["parameters"]) == {"repository", "branch"}
    for executor in PIPELINE["deploymentSpec"]["executors"].values():
        assert "env" not in executor["container"]
        assert "pip install" not in str(executor)


@pytest.mark.parametrize("gpus", [0, 4])
def test_a_job_sets_its_image_and_resources_in_a_valid_spec(gpus):
    spec = Job(REPOSITORY, "example.org/trapline:7", gpus=gpus, cpus=6, memory_gb=40).pipeline_spec()
    ParseDict(spec["pipeline_spec"], PipelineSpec())
    ParseDict(spec["platform_spec"], PlatformSpec())
    executors = ParseDict(spec["pipeline_spec"]["deploymentSpec"], PipelineDeploymentConfig()).executors
    assert {executor.container.image for executor in executors.values()} == {"example.org/trapline:7"}
    train, evaluate, split = (executors[f"exec-{name}"].container.resources for name in ("train", "evaluate", "split"))
    assert (train.resource_cpu_request, train.resource_memory_limit) == ("6", "40G")
    counts = [each.accelerator.resource_count for each in (train, evaluate, split)]
    assert counts == (["4", "1", ""] if gpus else [""] * 3)
    assert PODS["exec-train"]["emptyDirMounts"] == [{"medium": "Memory", "mountPath": "/dev/shm", "volumeName": "shm"}]


@pytest.mark.parametrize("address", ["https://me:hunter2@example.org/a.git", "https://hunter2@example.org/a.git"])
def test_a_token_in_the_repositorys_address_is_refused_and_not_repeated(address):
    with pytest.raises(TraplineError, match="TRAPLINE_GIT_TOKEN") as refusal:
        Job(address, "trapline:1")
    assert "hunter2" not in str(refusal.value)
