"""MLflow runs, found by a tag and written so that writing twice changes nothing."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.utils.time import get_current_time_millis

from trapline.registry.connection import Connection
from trapline.registry.plan import RunPlan
from trapline.registry.redaction import redact, without_login

_KEY = "trapline.key"
_PARENT = "mlflow.parentRunId"

Steps = Mapping[int, Mapping[str, float]]


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    id: str

    def log_steps(self, steps: Steps) -> None:
        """Add what the run lacks. A resumed training repeats the epochs since its checkpoint."""
        values = {
            (_name(key), step): value
            for step, metrics in steps.items()
            for key, value in metrics.items()
            if value is not None and math.isfinite(value)
        }
        logged = {key for key, _ in values} & self.client.get_run(self.id).data.metrics.keys()
        known = {(key, point.step) for key in logged for point in self.client.get_metric_history(self.id, key)}
        now = get_current_time_millis()
        points = [Metric(key, value, now, step) for (key, step), value in values.items() if (key, step) not in known]
        self.client.log_batch(self.id, metrics=points)

    def log_figures(self, figures: Mapping[str, Any]) -> None:
        """The numbers among some results, where the run's latest differ."""
        numbers = {_name(key): float(value) for key, value in figures.items() if type(value) in (int, float)}
        latest, now = self.client.get_run(self.id).data.metrics, get_current_time_millis()
        points = [Metric(key, value, now, 0) for key, value in numbers.items() if latest.get(key) != value]
        self.client.log_batch(self.id, metrics=points)

    def log_file(self, path: Path, folder: str | None = None) -> None:
        self.client.log_artifact(self.id, str(path), folder)

    def log_folder(self, folder: Path, name: str) -> None:
        self.client.log_artifacts(self.id, str(folder), name)

    def tag(self, tags: Mapping[str, str]) -> None:
        self.client.log_batch(self.id, tags=[RunTag(key, value) for key, value in tags.items()])

    def set_status(self, status: str) -> None:
        if status == "RUNNING":
            self.client.update_run(self.id, status)
        else:
            self.client.set_terminated(self.id, status)


def pipeline_run(connection: Connection, plan: RunPlan) -> Run:
    return _find_or_create(connection, plan, plan.key, f"run-{plan.key[:8]}", plan.params, {})


def arm_run(connection: Connection, plan: RunPlan, parent: Run, arm: str) -> Run:
    tags = {_PARENT: parent.id, "trapline.arm": arm}
    return _find_or_create(connection, plan, f"{plan.key}-{arm}", arm, plan.params | plan.arms[arm].params, tags)


def fail_open_runs(connection: Connection, model: str, reason: str) -> None:
    """Close the model's unfinished runs as failed. A failure before any run began gets a run of its own."""
    client, experiment = connection.client, connection.experiment(model)
    found = client.search_runs([experiment], f"attributes.status = 'RUNNING' AND tags.`{_KEY}` LIKE '%'")
    for each in found or [client.create_run(experiment, run_name="failed")]:
        run = Run(client, each.info.run_id)
        run.tag({"trapline.failure": redact(reason)[:2000]})
        run.set_status("FAILED")


def _find_or_create(
    connection: Connection, plan: RunPlan, key: str, name: str, params: Mapping[str, Any], tags: dict[str, str]
) -> Run:
    client, experiment = connection.client, connection.experiment(plan.model)

    def matching() -> list[Any]:
        return client.search_runs([experiment], f"tags.`{_KEY}` = '{key}'", order_by=["attributes.start_time ASC"])

    if not (found := matching()):
        client.create_run(experiment, run_name=name, tags={_KEY: key, **plan.tags, **tags})
        found = matching()
    # Arms that start together may each create the parent. All of them keep the oldest.
    oldest, *doubles = found
    for double in doubles:
        client.delete_run(double.info.run_id)
    missing = [Param(key, value) for key, value in _flat(params) if key not in oldest.data.params]
    client.log_batch(oldest.info.run_id, params=missing, tags=[RunTag(*tag) for tag in tags.items()])
    return Run(client, oldest.info.run_id)


def _flat(params: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for section, settings in params.items():
        for key, value in settings.items() if isinstance(settings, dict) else [(None, settings)]:
            yield _name(f"{section}.{key}" if key else section), without_login(str(value))[:6000]


def _name(key: str) -> str:
    """MLflow rejects most punctuation in a name, and species have it."""
    return "/".join(re.sub(r"[^\w.\- ]+", "_", part).strip(" .") or "_" for part in key.split("/"))[:250]
