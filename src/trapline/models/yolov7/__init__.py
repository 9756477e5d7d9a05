"""YOLOv7, with a pyramid of three or four levels."""
