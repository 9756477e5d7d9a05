"""A module for each label format. Its `read` gives `Labels`, or None if the folder is not in that format."""
