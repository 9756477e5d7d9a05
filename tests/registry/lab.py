"""A project whose one trained model can pose as many, so that promotion is tested without training each."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from tests.conftest import run_stages, small_params
from trapline.files import digest, read_json, write_json
from trapline.models.manifest import Manifest
from trapline.project.layout import Project
from trapline.registry.connection import connect
from trapline.registry.ledger import Ledger
from trapline.registry.location import must_register_again
from trapline.registry.versions import RegisteredModel

ARM = "dinov2"


@dataclass
class Lab:
    root: Path
    original: Project
    settings: dict = field(default_factory=dict)

    @classmethod
    def copy_of(cls, original, root):
        for name in ("catalog", "validation", "splits", "located", "augmented"):
            shutil.copytree(original.path(name), Project(root).path(name))
        return cls(root, original)

    @property
    def project(self):
        return Project(self.root)

    @property
    def params(self):
        return small_params(**self.settings)

    @property
    def classes(self):
        return Manifest.load(self.original.path("model", ARM)).classes

    def pose(self, seed, data="first", names=None, audit="passed", export="unsupported"):
        """Stand in for a retraining. `names` changes what the model really calls its classes."""
        self.settings["seed"] = seed
        arm = self.project.arm_folders(ARM)
        for output in ("model", "evaluation"):
            shutil.copytree(self.original.path(output, ARM), getattr(arm, output), dirs_exist_ok=True)
        classes = [(names or {}).get(name, name) for name in self.classes]
        changes = {"weights_hash": digest(seed), "data_hash": data, "classes": classes}
        Manifest.load(arm.model).model_copy(update=changes).save(arm.model)
        detections = pd.read_parquet(arm.evaluation / "detections.parquet")
        detections.replace({"label": names or {}}).to_parquet(arm.evaluation / "detections.parquet")
        write_json(arm.audit / "audit.json", {"status": audit, "reasons": ["It looks at the banner."]})
        write_json(arm.export / "export.json", {"status": export, "reasons": ["Its boxes differ."], "precisions": {}})

    def confused(self):
        """`names` for a model that calls each species by the next one's name."""
        return dict(zip(self.classes, [*self.classes[1:], self.classes[0]], strict=True))

    def run(self, *stages):
        write_json(self.project.params_file, self.params.as_dict())
        run_stages(self.project, self.params, *stages)

    def challenge(self, *pose, **details):
        self.pose(*pose, **details)
        self.run("register", "promote")
        return read_json(self.project.path("promotion") / "promotion.json")

    @contextmanager
    def model(self):
        with connect(self.root) as connection:
            yield RegisteredModel(connection, self.params.register_.name)

    def ledger(self):
        with self.model() as model:
            return Ledger.read(model)

    def runs(self):
        """The pipeline's runs, oldest first."""
        with self.model() as model:
            client = model.connection.client
            experiment = client.get_experiment_by_name(model.name).experiment_id
            return client.search_runs([experiment], order_by=["attributes.start_time ASC"])

    def steps(self, run, key):
        with self.model() as model:
            return sorted(point.step for point in model.connection.client.get_metric_history(run.info.run_id, key))

    def is_stale(self):
        return must_register_again(self.root, self.project.path("registration"), self.project.path("promotion"))
