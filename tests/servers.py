"""Real servers on loopback: PostgreSQL, SeaweedFS, MLflow as it is deployed, and a Kubernetes API server.

Each fixture gives a `Server`, whose `env` holds the variables that a client needs.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
HOST = "127.0.0.1"
BUCKET = "trapline"
_START_SECONDS = 300


def program(name):
    """The path of a program that `.ci/install` provides. The test is skipped without it."""
    from tests.conftest import skip_unless

    folders = [
        ROOT / ".tools" / "bin",
        ROOT / ".tools" / "uv" / "bin",
        Path(sys.executable).parent,
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    skip_unless(found, f"{name} is not installed; .ci/install says where it comes from")
    return found


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind((HOST, 0))
        return [each.getsockname()[1] for each in sockets]


@dataclass
class Server:
    """A server that a test may `stop` and `start` again, with its data kept."""

    command: list
    folder: Path
    port: int
    env: dict = field(default_factory=dict, repr=False)
    own_env: dict = field(default_factory=dict, repr=False)
    user: str | None = None
    ready: object = None
    process: subprocess.Popen | None = None

    @property
    def url(self):
        return f"http://{HOST}:{self.port}"

    @property
    def log(self):
        return self.folder / f"{self.port}.log"

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command)),
                cwd=self.folder,
                env=os.environ | self.own_env,
                stdout=log,
                stderr=log,
                user=self.user,
                start_new_session=True,
            )
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                socket.create_connection((HOST, self.port), timeout=1).close()
                return self.ready and self.ready()
            except Exception as error:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{self.command[0]} did not start:\n{self.log.read_text()[-3000:]}") from error
                time.sleep(0.3)

    def stop(self, how=signal.SIGKILL if os.name == "posix" else None):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, how)
        self.process.wait()

    @contextmanager
    def running(self, stop_with=()):
        try:
            self.start()
            yield self
        finally:
            if self.process:
                self.stop(*stop_with)


@contextmanager
def _folder():
    """Outside pytest's own, which other users can't enter, and short enough for a socket's name."""
    with tempfile.TemporaryDirectory(prefix="trapline-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _succeed(*command, **options):
    subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)


@pytest.fixture(scope="session")
def postgres():
    initdb, server, is_ready = map(program, ("initdb", "postgres", "pg_isready"))
    (port,), password = free_ports(1), secrets.token_hex(12)
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    env = {"PGHOST": HOST, "PGPORT": str(port), "PGUSER": "mlflow", "PGPASSWORD": password, "PGDATABASE": "postgres"}
    with _folder() as folder:
        (folder / "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        options = ["-U", "mlflow", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        _succeed(initdb, "-D", "data", "--no-sync", *options, cwd=folder, user=user)
        command = [server, "-D", "data", "-h", HOST, "-p", port, "-k", "", "-F"]
        database = Server(command, folder, port, env, user=user)
        database.ready = lambda: _succeed(is_ready, env=os.environ | env)
        with database.running(stop_with=[signal.SIGQUIT]):
            yield database


def s3_client(server):
    import boto3

    return boto3.client(
        "s3",
        endpoint_url=server.url,
        aws_access_key_id=server.env["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=server.env["AWS_SECRET_ACCESS_KEY"],
        region_name=server.env["AWS_DEFAULT_REGION"],
    )


@pytest.fixture(scope="session")
def s3():
    """SeaweedFS, with the bucket `trapline`."""
    weed = program("weed")
    names = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = free_ports(len(names))
    env = {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{ports[0]}",
        "AWS_ACCESS_KEY_ID": "trapline",
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(12),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with _folder() as folder:
        command = [weed, "server", "-s3", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}"]
        command += [f"{name}={port}" for name, port in zip(names, ports, strict=True)]
        command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.max=32", "-volume.minFreeSpace=0"]
        command += ["-master.volumeSizeLimitMB=512", "-master.electionTimeout=1s", "-master.raftHashicorp"]
        command += [f"-filer.localSocket={folder}/filer.sock", f"-s3.localSocket={folder}/s3.sock"]
        server = Server(command, folder, ports[0], env, own_env=env)
        client = s3_client(server)

        def ready():
            if not client.list_buckets().get("Buckets"):
                client.create_bucket(Bucket=BUCKET)
            client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")

        server.ready = ready
        with server.running():
            yield server


@pytest.fixture(scope="session")
def mlflow_server(postgres, s3):
    """`mlflow/serve.sh`, as the user that pipelines are. It is shared: give each test's model a name of its own."""
    import requests

    (port,), password = free_ports(1), secrets.token_hex(12)
    settings = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "MLFLOW_ARTIFACTS_DESTINATION": f"s3://{BUCKET}/mlflow",
        "MLFLOW_AUTH_ADMIN_PASSWORD": password,
        "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(24),
        "MLFLOW_SERVER_ALLOWED_HOSTS": f"{HOST}:{port}",
    }
    with _folder() as folder:
        command = [ROOT / "mlflow" / "serve.sh", "--host", HOST, "--port", port, "--workers", 1]
        server = Server(command, folder, port, own_env=postgres.env | s3.env | settings)
        server.env = {
            "MLFLOW_TRACKING_URI": server.url,
            "MLFLOW_TRACKING_USERNAME": "trapline",
            "MLFLOW_TRACKING_PASSWORD": secrets.token_hex(12),
        }
        server.ready = lambda: requests.get(f"{server.url}/health", timeout=10).raise_for_status()
        with server.running():
            _succeed(sys.executable, ROOT / "mlflow" / "prepare.py", env=os.environ | server.own_env | server.env)
            yield server


@pytest.fixture(scope="session")
def kubectl():
    """A function that runs kubectl as the administrator of an API server with RBAC and no nodes."""
    etcd, api_server, client, openssl = map(program, ("etcd", "kube-apiserver", "kubectl", "openssl"))
    (etcd_port, peer_port, port), token = free_ports(3), secrets.token_hex(12)
    etcd_url, peer_url = f"http://{HOST}:{etcd_port}", f"http://{HOST}:{peer_port}"
    with _folder() as folder:
        _succeed(openssl, "genrsa", "-out", folder / "accounts.key", 2048)
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        (folder / "kubeconfig").touch()
        connection = [f"--server=https://{HOST}:{port}", f"--token={token}", f"--cache-dir={folder}/cache"]
        connection += [f"--kubeconfig={folder}/kubeconfig", f"--certificate-authority={folder}/apiserver.crt"]

        def run(*arguments, text=None):
            return subprocess.run([client, *connection, *arguments], input=text, capture_output=True, text=True)

        database = [etcd, f"--listen-client-urls={etcd_url}", f"--advertise-client-urls={etcd_url}"]
        database += [f"--listen-peer-urls={peer_url}", f"--initial-advertise-peer-urls={peer_url}"]
        database += [f"--initial-cluster=default={peer_url}"]
        api = [api_server, f"--etcd-servers={etcd_url}", f"--bind-address={HOST}", f"--secure-port={port}"]
        api += [f"--advertise-address={HOST}", "--endpoint-reconciler-type=none", f"--cert-dir={folder}"]
        api += ["--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24"]
        api += ["--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"]
        api += ["--service-account-issuer=https://kubernetes.default.svc"]
        server = Server(api, folder, port, ready=lambda: run("get", "--raw=/readyz").check_returncode())
        with Server(database, folder, etcd_port).running(), server.running():
            yield run
