"""Running a model on pictures. Imports no torch unless the model needs it."""
