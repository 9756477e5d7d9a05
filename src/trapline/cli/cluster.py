"""`trapline cluster`."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from trapline.errors import TraplineError

if TYPE_CHECKING:
    from trapline.cluster.kubeflow import Schedule


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    submit = actions.add_parser("submit", help="start one retraining")
    schedule = actions.add_parser("schedule", help="retrain at set times, in place of this branch's schedule")
    status = actions.add_parser("status", help="show the schedules and the latest runs")
    local = actions.add_parser("local", help="run the same pipeline on this machine, with no cluster")
    schedule.add_argument("cron", metavar="CRON", help="five fields, in UTC: '0 2 * * mon' is Mondays at 02:00")
    local.add_argument("--repo", default=".", help="the project's git repository (default: this folder's)")
    for action in (submit, schedule):
        action.add_argument("--repo", required=True, metavar="URL", help="the project's git repository")
        action.add_argument("--image", required=True, help="built from components/Dockerfile")
        action.add_argument("--gpus", type=int, default=0, help="for training; scoring takes one (default: 0)")
        action.add_argument("--cpus", type=int, default=4, help="for each task that runs a network (default: 4)")
        action.add_argument("--memory-gb", type=int, default=16, help="for each such task (default: 16)")
        action.add_argument("--service-account", help="of the pods (default: Kubeflow's own)")
    for action in (submit, schedule, local):
        action.add_argument("--branch", default="", help="default: the repository's own")
    for action in (submit, schedule, status):
        host = os.environ.get("KF_PIPELINES_ENDPOINT")
        action.add_argument("--host", default=host, required=not host, help="the API; or set KF_PIPELINES_ENDPOINT")
        action.add_argument("--namespace", help="your profile's, on a multi-user Kubeflow")
        action.add_argument("--token-file", type=Path, help="holds a bearer token; or set TRAPLINE_KFP_TOKEN")


def main(args: argparse.Namespace) -> None:
    from trapline import cluster

    if args.action == "local":
        print(f"Report: {cluster.run_locally(args.repo, args.branch) / 'index.html'}")
        return
    token = {"token": args.token_file.read_text("utf-8-sig", "replace").strip()} if args.token_file else {}
    if token and not token["token"]:
        raise TraplineError(f"{args.token_file} is empty. Put the token in it.")
    kubeflow = cluster.Kubeflow(args.host, args.namespace, **token)
    if args.action == "status":
        schedules, runs = cluster.status(kubeflow)
        print("\n".join(map(_describe, schedules)) or "No schedule.")
        lines = (f"{run.created:%Y-%m-%d %H:%M} UTC  {run.state:<9}  {run.name}  {run.link}" for run in runs)
        print("\n".join(lines) or "No run.")
        return
    job = cluster.Job(args.repo, args.image, args.branch, args.gpus, args.cpus, args.memory_gb, args.service_account)
    if args.action == "submit":
        print(f"Started: {cluster.submit(kubeflow, job).link}")
    else:
        print(_describe(cluster.schedule(kubeflow, job, args.cron)))


def _describe(schedule: "Schedule") -> str:
    times = "".join(f"\n  {time:%a %Y-%m-%d %H:%M} UTC" for time in schedule.next_times)
    return (
        f"Schedule '{schedule.name}' is {'on' if schedule.enabled else 'off'}{'. Next runs:' if times else '.'}{times}"
    )
