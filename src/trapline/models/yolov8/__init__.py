"""YOLOv8 at any scale, and the additions of Subedi's thesis: GAM, P2 fusion and WIoUv3."""
