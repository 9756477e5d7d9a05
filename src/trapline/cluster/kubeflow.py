"""Runs and schedules, through the client that is generated from Kubeflow Pipelines' published API."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from trapline.cluster.cron import next_times, six_fields
from trapline.cluster.spec import Job
from trapline.errors import TraplineError

EXPERIMENT = "trapline"
_TIMEOUT_SECONDS = 60
_UNFINISHED = ("PENDING", "RUNNING", "PAUSED")
_ADVICE = {401: "Give a valid token in TRAPLINE_KFP_TOKEN.", 403: "Check --namespace, and the token's rights in it."}


@dataclass(frozen=True)
class Kubeflow:
    """A Kubeflow Pipelines API. A multi-user one needs `namespace` and `token`."""

    host: str
    namespace: str | None = None
    token: str | None = field(default_factory=lambda: os.environ.get("TRAPLINE_KFP_TOKEN"), repr=False)

    def __post_init__(self) -> None:
        address = urlsplit(self.host)
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise TraplineError("--host must be an address with no credentials, such as https://example.org/pipeline.")
        if self.token and not (self.token.isascii() and len(self.token.split()) == 1):
            raise TraplineError("The token is not one word of ASCII. Give the token alone, without 'Bearer'.")

    def call(self, service: str, operation: str, *arguments: Any, **options: Any) -> Any:
        import kfp_server_api as api
        from urllib3.exceptions import HTTPError

        configuration = api.Configuration(host=self.host.rstrip("/"))
        configuration.retries = False  # A repeated POST could start a second run.
        client = api.ApiClient(configuration)
        if self.token:
            client.set_default_header("Authorization", f"Bearer {self.token.strip()}")
        methods = getattr(api, f"{service.title().replace('_', '')}ServiceApi")(client)
        method = getattr(methods, f"{service}_service_{operation}_with_http_info")
        try:
            answer, _, headers = method(*arguments, **options, _request_timeout=_TIMEOUT_SECONDS)
        except api.ApiException as error:
            advice = _ADVICE.get(error.status, "Check --host and the token.")
            detail = f"{error.status} {error.reason} {' '.join(str(error.body or '').split())[:300]}"
            detail = detail.replace(self.token.strip(), "***") if self.token else detail
            raise TraplineError(f"Kubeflow at {self.host} answered {detail.strip()}. {advice}") from None
        except HTTPError as error:
            raise TraplineError(f"Kubeflow at {self.host} can't be reached: {error}. Check --host.") from None
        if "json" not in headers.get("Content-Type", ""):  # A login page would read as an empty list.
            raise TraplineError(f"{self.host} answered with a page, not with the API. Check --host and the token.")
        return answer

    def experiment(self) -> str | None:
        named = json.dumps({"predicates": [{"key": "display_name", "operation": "EQUALS", "string_value": EXPERIMENT}]})
        found = self.call("experiment", "list_experiments", filter=named, namespace=self.namespace).experiments
        return found[0].experiment_id if found else None

    def every(self, service: str, experiment: str, **options: Any) -> Iterator[Any]:
        """The runs or recurring runs of an experiment, a page at a time."""
        options |= {"experiment_id": experiment, "namespace": self.namespace}
        while True:
            page = self.call(service, f"list_{service}s", **options)
            yield from getattr(page, f"{service}s") or ()
            if not page.next_page_token:
                return
            options["page_token"] = page.next_page_token

    def link(self, run_id: str) -> str:
        return f"{self.host.rstrip('/')}/#/runs/details/{run_id}"


@dataclass(frozen=True)
class Schedule:
    name: str
    enabled: bool
    next_times: list[datetime]


@dataclass(frozen=True)
class Run:
    id: str
    name: str
    state: str
    created: datetime | None
    link: str


def submit(kubeflow: Kubeflow, job: Job) -> Run:
    """Start one retraining."""
    return _run(kubeflow, kubeflow.call("run", "create_run", _request(kubeflow, job)))


def schedule(kubeflow: Kubeflow, job: Job, cron: str) -> Schedule:
    """Retrain at the times of a five-field `cron`, in UTC, in place of any schedule of this repository and branch."""
    trigger = {"cron_schedule": {"cron": six_fields(cron)}}
    request = _request(kubeflow, job)
    request.update(trigger=trigger, mode="ENABLE", no_catchup=True, max_concurrency="1")
    request.update(namespace=kubeflow.namespace or "")
    experiment = request["experiment_id"]
    earlier = [
        each.recurring_run_id
        for each in kubeflow.every("recurring_run", experiment)
        if each.runtime_config and _project(each.runtime_config.parameters or {}) == _project(job.parameters)
    ]
    # The API can't edit a schedule. The new one comes first, so that a refused request leaves the old one.
    created = kubeflow.call("recurring_run", "create_recurring_run", request)
    for old in earlier:
        kubeflow.call("recurring_run", "disable_recurring_run", old)
    if earlier:
        # Deleting a schedule would end the run that it started; the next update deletes it.
        busy = {run.recurring_run_id for run in kubeflow.every("run", experiment) if run.state in _UNFINISHED}
        for old in set(earlier) - busy:
            kubeflow.call("recurring_run", "delete_recurring_run", old)
    return _schedule(created)


def status(kubeflow: Kubeflow, runs: int = 10) -> tuple[list[Schedule], list[Run]]:
    """The schedules, and the latest runs, newest first."""
    if not (experiment := kubeflow.experiment()):
        return [], []
    latest = kubeflow.every("run", experiment, sort_by="created_at desc", page_size=runs)
    return (
        [_schedule(each) for each in kubeflow.every("recurring_run", experiment)],
        [_run(kubeflow, run) for _, run in zip(range(runs), latest, strict=False)],
    )


def _request(kubeflow: Kubeflow, job: Job) -> dict[str, Any]:
    experiment = kubeflow.experiment()
    if not experiment:
        body = {"display_name": EXPERIMENT, "namespace": kubeflow.namespace or ""}
        experiment = kubeflow.call("experiment", "create_experiment", body).experiment_id
    address, branch = _project(job.parameters)
    return {
        "display_name": f"{address.rpartition('/')[2]} {branch}".strip(),
        "experiment_id": experiment,
        "pipeline_spec": job.pipeline_spec(),
        "runtime_config": {"parameters": job.parameters},
        "service_account": job.service_account or "",
    }


def _project(parameters: dict[str, str]) -> tuple[str, str]:
    return parameters.get("repository", "").rstrip("/").removesuffix(".git"), parameters.get("branch", "")


def _run(kubeflow: Kubeflow, run: Any) -> Run:
    return Run(run.run_id, run.display_name, run.state or "PENDING", run.created_at, kubeflow.link(run.run_id))


def _schedule(recurring: Any) -> Schedule:
    enabled, cron = recurring.status != "DISABLED", recurring.trigger and recurring.trigger.cron_schedule
    times = next_times(" ".join(cron.cron.split()[-5:])) if enabled and cron else []
    return Schedule(recurring.display_name, enabled, times)
