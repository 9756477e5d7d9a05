"""YOLOv6-N, and RepACID: its asymmetric blocks, two heads and optimiser."""
