"""The anchor-based YOLOv5, release 7.0, at any scale."""
