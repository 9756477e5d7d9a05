"""Each component hands its artifacts to `trapline.cluster.tasks`, which calls the function that DVC calls.

Kubeflow copies a component's source into the compiled pipeline, so each imports what it needs itself.
"""

from kfp import dsl
from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Model, Output, OutputPath

from trapline import __version__

component = dsl.component(base_image=f"trapline:{__version__}", install_kfp_package=False, artifact_previews=False)


@component
def resolve(
    repository: str,
    branch: str,
    job: str,
    commit: OutputPath(str),
    data: OutputPath(str),
    cameras: OutputPath(str),
    ingest_settings: OutputPath(str),
    data_settings: OutputPath(str),
    locate_settings: OutputPath(str),
    settings: OutputPath(str),
    teacher_settings: OutputPath(str),
) -> list[str]:
    """Turn the branch into the data's hash, the settings, and those of each active arm."""
    from trapline.cluster import tasks

    return tasks.resolve(
        repository,
        branch,
        job,
        commit=commit,
        data=data,
        cameras=cameras,
        ingest_settings=ingest_settings,
        data_settings=data_settings,
        locate_settings=locate_settings,
        settings=settings,
        teacher_settings=teacher_settings,
    )


@component
def ingest(settings: str, data: str, out: Output[Dataset]):
    from trapline.cluster import tasks

    tasks.run("ingest", settings, out, data=data)


@component
def validate(settings: str, catalog: Input[Dataset], out: Output[Dataset]):
    from trapline.cluster import tasks

    tasks.run("validate", settings, out, catalog=catalog)


@component
def split(settings: str, validation: Input[Dataset], cameras_csv: str, out: Output[Dataset]):
    from trapline.cluster import tasks

    tasks.run("split", settings, out, validation=validation, cameras_csv=cameras_csv)


@component
def locate(settings: str, catalog: Input[Dataset], splits: Input[Dataset], out: Output[Dataset]):
    from trapline.cluster import tasks

    tasks.run("locate", settings, out, catalog=catalog, splits=splits)


@component
def augment(settings: str, catalog: Input[Dataset], located: Input[Dataset], out: Output[Dataset]):
    from trapline.cluster import tasks

    tasks.run("augment", settings, out, catalog=catalog, located=located)


@component
def teach(
    settings: str,
    catalog: Input[Dataset],
    splits: Input[Dataset],
    located: Input[Dataset],
    augmented: Input[Dataset],
    out: Output[Model],
):
    """Train the arms that others learn from."""
    from trapline.cluster import tasks

    tasks.teach(settings, out, catalog=catalog, splits=splits, located=located, augmented=augmented)


@component
def train(
    settings: str,
    catalog: Input[Dataset],
    splits: Input[Dataset],
    located: Input[Dataset],
    augmented: Input[Dataset],
    teachers: Input[Model],
    out: Output[Model],
):
    from trapline.cluster import tasks

    tasks.train(settings, out, teachers, catalog=catalog, splits=splits, located=located, augmented=augmented)


@component
def evaluate(
    settings: str, catalog: Input[Dataset], splits: Input[Dataset], model: Input[Model], out: Output[Artifact]
):
    from trapline.cluster import tasks

    tasks.run("evaluate", settings, out, catalog=catalog, splits=splits, model=model)


@component
def audit(
    settings: str,
    catalog: Input[Dataset],
    splits: Input[Dataset],
    located: Input[Dataset],
    model: Input[Model],
    evaluation: Input[Artifact],
    out: Output[Artifact],
):
    from trapline.cluster import tasks

    tasks.run(
        "audit", settings, out, catalog=catalog, splits=splits, located=located, model=model, evaluation=evaluation
    )


@component
def export(
    settings: str,
    catalog: Input[Dataset],
    splits: Input[Dataset],
    located: Input[Dataset],
    model: Input[Model],
    out: Output[Model],
):
    from trapline.cluster import tasks

    tasks.run("export", settings, out, catalog=catalog, splits=splits, located=located, model=model)


@component
def register(
    settings: str,
    commit: str,
    validation: Input[Dataset],
    splits: Input[Dataset],
    located: Input[Dataset],
    model: Input[list[Model]],
    evaluation: Input[list[Artifact]],
    audit: Input[list[Artifact]],
    export: Input[list[Model]],
    out: Output[Artifact],
):
    from trapline.cluster import tasks

    tasks.run(
        "register",
        settings,
        out,
        commit=commit,
        validation=validation,
        splits=splits,
        located=located,
        model=model,
        evaluation=evaluation,
        audit=audit,
        export=export,
    )


@component
def promote(
    settings: str,
    catalog: Input[Dataset],
    splits: Input[Dataset],
    model: Input[list[Model]],
    evaluation: Input[list[Artifact]],
    audit: Input[list[Artifact]],
    export: Input[list[Model]],
    registration: Input[Artifact],
    out: Output[Artifact],
):
    from trapline.cluster import tasks

    tasks.run(
        "promote",
        settings,
        out,
        catalog=catalog,
        splits=splits,
        model=model,
        evaluation=evaluation,
        audit=audit,
        export=export,
        registration=registration,
    )


@component
def report(
    settings: str,
    catalog: Input[Dataset],
    splits: Input[Dataset],
    validation: Input[Dataset],
    located: Input[Dataset],
    augmented: Input[Dataset],
    model: Input[list[Model]],
    evaluation: Input[list[Artifact]],
    audit: Input[list[Artifact]],
    export: Input[list[Model]],
    registration: Input[Artifact],
    promotion: Input[Artifact],
    out: Output[Artifact],
    page: Output[HTML],
    metrics: Output[Metrics],
):
    from trapline.cluster import tasks

    tasks.run(
        "report",
        settings,
        out,
        catalog=catalog,
        splits=splits,
        validation=validation,
        located=located,
        augmented=augmented,
        model=model,
        evaluation=evaluation,
        audit=audit,
        export=export,
        registration=registration,
        promotion=promotion,
    )
    tasks.show(out, page, metrics)


@component
def close(status: dsl.PipelineTaskFinalStatus, job: str):
    """After a failure, close the MLflow run and tell the webhook."""
    from trapline.cluster import tasks

    tasks.close(status.state, job)
