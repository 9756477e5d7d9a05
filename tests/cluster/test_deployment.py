"""The manifests against a real Kubernetes API server, and the compose file against Compose's own parser."""

import json
import os
import shlex
import shutil
import subprocess

import pytest
import requests
from ruamel.yaml import YAML

from tests.servers import ROOT, program
from trapline.cluster.spec import PIPELINE_YAML

RUNS = {"small": "kubeflow", "managed": "trapline-runs"}


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def secrets_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    subprocess.run([shutil.copy(ROOT / "mlflow" / "new-secrets.sh", folder)], check=True)
    return folder / ".env"


@pytest.fixture(scope="module", params=sorted(path.name for path in (ROOT / "k8s" / "overlays").iterdir()))
def applied(request, kubectl, secrets_file, tmp_path_factory):
    """An overlay's objects and the namespace of its runs, after the documented commands."""
    overlay, runs = ROOT / "k8s" / "overlays" / request.param, RUNS[request.param]
    succeeded(kubectl("create", "namespace", runs))
    succeeded(kubectl("apply", "--warnings-as-errors", "--validate=strict", "-k", overlay))
    wrapper = tmp_path_factory.mktemp("bin") / "kubectl"
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join(kubectl().args)} "$@"\n')
    wrapper.chmod(0o700)
    env = os.environ | {"PATH": f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([ROOT / "k8s" / "apply-secrets.sh", secrets_file, runs], env=env, check=True)
    yield list(YAML(typ="safe").load_all(succeeded(kubectl("kustomize", overlay)))), runs
    succeeded(kubectl("delete", "--namespace=trapline", "jobs", "--all", "--cascade=background"))


def templates(objects):
    return [each["spec"]["template"] for each in objects if each["kind"] in ("Deployment", "StatefulSet", "Job")]


def data(kubectl, namespace, kind, name):
    return json.loads(succeeded(kubectl("get", "--namespace", namespace, kind, name, "--output=json")))["data"]


def test_every_pod_is_admitted_as_restricted_and_a_root_one_is_not(kubectl, applied):
    def create(template):
        spec = template["spec"]
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial", "namespace": "trapline"}}
        pod["spec"] = spec | {"volumes": [*spec["volumes"], {"name": "data", "emptyDir": {}}]}
        return kubectl("create", "--dry-run=server", "--warnings-as-errors", "-f", "-", text=json.dumps(pod))

    for template in templates(applied[0]):
        succeeded(create(template))
    assert "violates PodSecurity" in create({"spec": template["spec"] | {"securityContext": {}}}).stderr


def test_every_setting_and_secret_that_a_pod_names_exists(kubectl, applied):
    objects, runs = applied
    for template in templates(objects):
        (container,) = template["spec"]["containers"]
        for source in container.get("envFrom", ()):
            ((kind, reference),) = source.items()
            assert data(kubectl, "trapline", kind.removesuffix("Ref").lower(), reference["name"])
        for reference in (
            each["valueFrom"]["secretKeyRef"] for each in container.get("env", ()) if "valueFrom" in each
        ):
            assert reference["key"] in data(kubectl, "trapline", "secret", reference["name"])
    _, platform = YAML(typ="safe").load_all(PIPELINE_YAML)
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values()
    for kind in ("secret", "configMap"):
        named = {key[f"{kind}Key"] for pod in pods for use in pod.get(f"{kind}AsEnv", ()) for key in use["keyToEnv"]}
        assert named == set(data(kubectl, runs, kind.lower(), "trapline"))


def test_the_pipelines_pods_are_let_in_by_the_name_that_they_use(kubectl, applied):
    objects, runs = applied
    (policy,) = (each for each in objects if each["metadata"]["name"] == "mlflow-and-s3")
    peer = policy["spec"]["ingress"][0]["from"][0]
    assert list(peer["namespaceSelector"]["matchLabels"].values()) == [runs]
    _, platform = YAML(typ="safe").load_all(PIPELINE_YAML)
    for pod in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values():
        assert pod["podMetadata"]["labels"] == peer["podSelector"]["matchLabels"]
    (server,) = (each["data"] for each in objects if "PGHOST" in each.get("data", ()))
    host = data(kubectl, runs, "configmap", "trapline")["MLFLOW_TRACKING_URI"].removeprefix("http://")
    assert host in server["MLFLOW_SERVER_ALLOWED_HOSTS"].split(",")


def test_the_runner_may_report_results_and_not_read_secrets_or_start_pods(kubectl, applied):
    runs = applied[1]

    def may(*action):
        account = f"--as=system:serviceaccount:{runs}:trapline-runner"
        return kubectl("auth", "can-i", *action, "--namespace", runs, account).stdout.strip()

    assert may("get", "secret/mlpipeline-minio-artifact") == "yes"
    assert [may("get", "secret/trapline"), may("list", "secrets"), may("create", "pods")] == ["no"] * 3


def test_no_overlay_holds_a_secret_and_only_the_small_one_holds_data(applied):
    objects, runs = applied
    kinds = [each["kind"] for each in objects]
    assert "Secret" not in kinds
    assert kinds.count("StatefulSet") == (2 if runs == "kubeflow" else 0)


def test_secrets_are_private_and_written_once(secrets_file):
    before = secrets_file.read_text()
    subprocess.run([secrets_file.with_name("new-secrets.sh")], check=True)
    assert secrets_file.read_text() == before
    assert secrets_file.stat().st_mode & 0o077 == 0


def test_compose_needs_the_secrets_and_publishes_only_on_loopback(secrets_file):
    def config(env_file):
        command = [program("docker-compose"), "-f", ROOT / "mlflow" / "compose.yaml", "--env-file", env_file]
        return subprocess.run([*command, "config", "--format=json"], env={}, capture_output=True, text=True)

    assert "new-secrets.sh" in config(os.devnull).stderr
    services = json.loads(succeeded(config(secrets_file)))["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", ())} == {"127.0.0.1"}


def test_the_probes_answer_and_the_servers_refuse_strangers(mlflow_server, s3):
    def get(url, **options):
        return requests.get(url, timeout=60, **options).status_code

    assert (get(f"{mlflow_server.url}/health"), get(f"{s3.url}/healthz")) == (200, 200)
    assert get(f"{s3.url}/trapline/ready") == 403
    default = f"{mlflow_server.url}/api/2.0/mlflow/experiments/get?experiment_id=0"
    assert get(default) == 401
    user = (mlflow_server.env["MLFLOW_TRACKING_USERNAME"], mlflow_server.env["MLFLOW_TRACKING_PASSWORD"])
    assert get(default, auth=user) == 403
    assert get(default, auth=("admin", mlflow_server.own_env["MLFLOW_AUTH_ADMIN_PASSWORD"])) == 200
