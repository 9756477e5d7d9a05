"""The Kubeflow pipeline. `python -m pipelines` compiles it into the package."""
