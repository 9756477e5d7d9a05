"""Model-labelled boxes for the train images that have only a species tag."""
