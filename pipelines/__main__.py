"""Compile the pipeline into the file that ships in the wheel."""

from kfp.compiler import Compiler

from pipelines.retrain import retrain
from trapline.cluster.spec import PIPELINE_YAML

Compiler().compile(retrain, str(PIPELINE_YAML))
