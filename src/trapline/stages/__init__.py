"""One short function for each stage, and the graph that both engines run."""
