"""The default family: light heads on a frozen DINOv2."""
