"""Whether a model looks at the animal."""
