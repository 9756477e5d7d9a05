"""A thin Kubeflow component for each stage."""
