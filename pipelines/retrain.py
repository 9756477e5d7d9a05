"""Retraining: the graph of `dvc.yaml`, between a task that reads git and one that reports a failure."""

from kfp import dsl, kubernetes

from components import stages
from trapline.cluster.spec import HEAVY_STAGES, Job, stage_of

SETTINGS = ("MLFLOW_TRACKING_URI", "TRAPLINE_STORE", "AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION")
S3 = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
MLFLOW = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD")
WEBHOOK, GIT = ("TRAPLINE_WEBHOOK_URL",), ("TRAPLINE_GIT_TOKEN",)


def pod(task: dsl.PipelineTask, secrets: tuple[str, ...] = (), cached: bool = True) -> dsl.PipelineTask:
    """Give a task its resources, and only the secrets that it needs."""
    heavy = stage_of(task.name) in HEAVY_STAGES
    cpus, memory = (str(Job.cpus), f"{Job.memory_gb}G") if heavy else ("1", "2G")
    task.set_cpu_request(cpus).set_memory_request(memory).set_caching_options(cached)
    task.set_retry(2, backoff_duration="30s", backoff_factor=2)
    if heavy:
        task.set_memory_limit(memory)
        # A pod's own /dev/shm is 64 MB, which kills data-loader workers.
        kubernetes.empty_dir_mount(task, "shm", "/dev/shm", medium="Memory")
    kubernetes.add_pod_label(task, "app.kubernetes.io/name", "trapline-task")
    kubernetes.use_config_map_as_env(task, "trapline", {key: key for key in SETTINGS})
    if secrets:
        kubernetes.use_secret_as_env(task, "trapline", {key: key for key in secrets})
    return task


@dsl.pipeline(name="trapline")
def retrain(repository: str, branch: str = ""):
    """Train the active arms of a trapline project, and promote the first if it passes the gate."""
    job = dsl.PIPELINE_JOB_ID_PLACEHOLDER
    with dsl.ExitHandler(pod(stages.close(job=job), S3 + MLFLOW + WEBHOOK, cached=False)):
        found = pod(stages.resolve(repository=repository, branch=branch, job=job), S3 + GIT, cached=False).outputs
        early, settings = found["data_settings"], found["settings"]

        catalog = pod(stages.ingest(settings=found["ingest_settings"], data=found["data"]), S3).output
        validation = pod(stages.validate(settings=early, catalog=catalog)).output
        splits = pod(stages.split(settings=early, validation=validation, cameras_csv=found["cameras"]), S3).output
        data = {"catalog": catalog, "splits": splits}
        located = pod(stages.locate(settings=found["locate_settings"], **data), S3 + MLFLOW).output
        augmented = pod(stages.augment(settings=early, catalog=catalog, located=located)).output
        lessons = data | {"located": located, "augmented": augmented}
        # One task and not a loop, because the compiler can't hand what a loop collects to another.
        teachers = pod(stages.teach(settings=found["teacher_settings"], **lessons), S3 + MLFLOW).output

        # An item holds all of an arm's settings: kfp.local puts the item in place of any other task's value.
        with dsl.ParallelFor(found["Output"]) as arm:
            model = pod(stages.train(settings=arm, teachers=teachers, **lessons), S3 + MLFLOW).output
            evaluation = pod(stages.evaluate(settings=arm, model=model, **data), S3).output
            auditing = stages.audit(settings=arm, located=located, model=model, evaluation=evaluation, **data)
            audit = pod(auditing, S3).output
            export = pod(stages.export(settings=arm, located=located, model=model, **data)).output
        outputs = {"model": model, "evaluation": evaluation, "audit": audit, "export": export}

        def arms() -> dict[str, dsl.Collected]:  # The compiler alters a Collected, so each task needs its own.
            return {name: dsl.Collected(output) for name, output in outputs.items()}

        register = stages.register(
            settings=settings, commit=found["commit"], validation=validation, splits=splits, located=located, **arms()
        )
        registration = pod(register, MLFLOW, cached=False).output
        promote = stages.promote(settings=settings, registration=registration, **arms(), **data)
        promotion = pod(promote, S3 + MLFLOW + WEBHOOK, cached=False).output
        report = stages.report(
            settings=settings,
            validation=validation,
            located=located,
            augmented=augmented,
            registration=registration,
            promotion=promotion,
            **arms(),
            **data,
        )
        pod(report, cached=False)
