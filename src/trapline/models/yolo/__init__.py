"""What the YOLO families share: their recipe, lesson, augmentation, timm backbone and weights."""
