"""The contract of a model family, and the families."""
