"""Retraining on Kubeflow Pipelines: `submit`, `schedule` and `status`, and `run_locally` to try it without one."""

from trapline.cluster.kubeflow import Kubeflow, schedule, status, submit
from trapline.cluster.local import run_locally
from trapline.cluster.spec import Job

__all__ = ["Job", "Kubeflow", "run_locally", "schedule", "status", "submit"]
