"""The register stage."""

import json
from pathlib import Path

from trapline.data.catalog import Catalog
from trapline.data.sample import SAMPLE_CAMERA_PREFIX
from trapline.files import digest, read_json, write_json
from trapline.models.manifest import MANIFEST, Manifest
from trapline.progress import say
from trapline.registry.aliases import CHAMPION, EDGE
from trapline.registry.bundle import bundle_parts, export_digests, export_result
from trapline.registry.connection import connect
from trapline.registry.ownership import claim
from trapline.registry.params import RegisterParams
from trapline.registry.plan import RunPlan
from trapline.registry.runs import Run, arm_run, pipeline_run
from trapline.registry.versions import RegisteredModel
from trapline.stages.graph import ArmFolders
from trapline.stages.tracking import epoch_metrics


def register(
    params: RegisterParams,
    active: list[str],
    validation: Path,
    splits: Path,
    located: Path,
    arms: dict[str, ArmFolders],
    plan: RunPlan,
    out: Path,
) -> None:
    """Complete the MLflow runs from what the stages wrote, and give each arm's model a version. Safe to repeat."""
    is_sample = Catalog.load(splits).images["location"].str.contains(SAMPLE_CAMERA_PREFIX, regex=False).all()
    versions, challengers = {}, _challengers({name: arms[name] for name in active})
    with connect(Path.cwd()) as connection:
        model = RegisteredModel(connection, params.name)
        claim(model, params.project, bool(is_sample))
        parent = pipeline_run(connection, plan)
        parent.tag(plan.tags)
        parent.log_file(validation / "validation.json")
        parent.log_file(splits / "splits.json")
        parent.log_file(located / "located.json")
        for name in active:
            run, tags = arm_run(connection, plan, parent, name), _tags(name, arms[name], plan)
            _fill_in(run, arms[name])
            if name in challengers and not plan.quick:
                tags["challenger"] = challengers[name]
            versions[name] = model.register(run, bundle_parts(arms[name].model, arms[name].export), tags).number
            run.tag(plan.tags | {f"trapline.{key}": tags[key] for key in ("audit", "export")})
            run.tag({"trapline.model_version": versions[name]})
            run.set_status("FINISHED")
            say(f"{name} is {params.name} version {versions[name]} in {connection.location}.")
        parent.set_status("FINISHED")
    registry = connection.location.fingerprint
    version = next(versions[name] for name, alias in challengers.items() if alias == CHAMPION)
    registration = {"model": params.name, "version": version, "versions": versions}
    write_json(out / "registration.json", registration | {"challengers": challengers, "registry": registry})


def _challengers(arms: dict[str, ArmFolders]) -> dict[str, str]:
    """The alias that an arm challenges for: `edge` if it is the first with a teacher, `champion` the first without."""
    first: dict[str, str] = {}
    for name, arm in arms.items():
        first.setdefault(EDGE if Manifest.load(arm.model).recipe.get("teacher") else CHAMPION, name)
    return {name: alias for alias, name in first.items()}


def _fill_in(run: Run, arm: ArmFolders) -> None:
    run.log_steps(epoch_metrics(arm.model))
    results = read_json(arm.evaluation / "metrics.json") | read_json(arm.export / "export.json")["precisions"]
    groups = {group: figures for group, figures in results.items() if isinstance(figures, dict)}
    run.log_figures({f"{group}/{key}": value for group, figures in groups.items() for key, value in figures.items()})
    run.log_file(arm.model / MANIFEST, "model")
    run.log_file(arm.model / "history.json", "model")
    run.log_file(arm.export / "export.json", "export")
    run.log_folder(arm.evaluation, "evaluation")
    run.log_folder(arm.audit, "audit")


def _tags(name: str, arm: ArmFolders, plan: RunPlan) -> dict[str, str]:
    manifest = Manifest.load(arm.model)
    checks = {"audit": read_json(arm.audit / "audit.json")["status"], "export": export_result(arm.export)["status"]}
    return {
        "identity": digest(manifest.model_dump(mode="json"), checks, export_digests(arm.model, arm.export)),
        "arm": name,
        "weights": manifest.weights_hash,
        "training": plan.arms[name].training,
        "data_hash": manifest.data_hash,
        "rename": json.dumps(plan.params["ingest"]["rename"]),
        **checks,
    }
