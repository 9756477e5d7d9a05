"""Any detector that Ultralytics describes in a YAML file: YOLO11, YOLO12, YOLO26 and others."""
