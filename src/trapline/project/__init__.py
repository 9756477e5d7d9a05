"""A project folder on a workstation: its files, its data and its DVC pipeline."""
