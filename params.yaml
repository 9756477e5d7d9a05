seed: 0                         # The same seed gives the same metrics
active: [dinov2]                # The arms to run; the first challenges the champion
budget:
  hours: null                   # --data takes in a sample if a run on all would take longer
  gb: null                      # Or would need more disk than this; null is all that is free
  rare_sequences: 50            # A sample has all of a species with no more sequences than this
  empty_share: 0.25             # Of a sample's images
ingest:
  max_side: 1024                # Larger pictures are shrunk to this many pixels
  rename: {}                    # Old label to new; two labels given one name are merged
  coarse: []                    # Labels that, like 'unknown', are too coarse to compete with species
  format: null                  # null tells it from the files
  species_column: null          # In a table of tags; null looks for the usual names
  count_columns: []             # Columns that are named for a species, and count or flag it
  date_order: null              # How to read a date like 01/02/2024
  cameras: auto                 # auto tries the labels, a table, folders, then EXIF serials; unknown gives no trans score
  camera_level: null            # Which folder of a path is the camera; 1 is the first
  sequence_gap_s: 60.0          # Where no sequences are given, a longer pause starts a new one
  sequence_tags: false          # A tag on one frame was meant for its whole sequence
  published_split: true         # Keep a split that comes with the data
validate:
  rare_class_boxes: 10          # Warn of a class with fewer boxes
  min_day_night_share: 0.1      # Warn if day or night has a smaller share
  max_bad_label_share: 0.5      # Stop if more of the boxed images have a bad box
split:
  method: sequences             # How cis cameras are divided: by sequence, by odd and even days, or by image, which flatters
  trans_val: 0.15               # Share of cameras; those in cameras.csv keep their role
  trans_test: 0.2               # Share of cameras
  cis_val: 0.1                  # Share of the cis cameras' sequences
  cis_test: 0.1                 # Share of the cis cameras' sequences
  boxed_only: false             # Drop empty and unboxed images from every split
  max_images: null              # A cap on each split; null keeps every image
  folds: 0                      # Cross-validate over the train and val cameras in this many folds, each one more training; 0 is off
locate:
  finder: auto                  # What finds boxes for tags; own learns from your boxes, and auto from DETR's too
  source: null                  # In the finder's place: MegaDetector results, a model folder or models:/NAME@ALIAS
  lesson_images: 1000           # The most boxed images that a finder learns from
  min_confidence: null          # Of a box; null leaves it to each finder
  detr_weights: null            # A local model.safetensors; null downloads it
  dinov2_weights: null          # The same for the finder that is learnt
augment:
  copies: 0.6                   # For each boxed train image, on average; 0 makes none
  total: null                   # Boxed train images and copies together; overrides copies
  max_copies: 5                 # Of any one image
  rare_weight: 0.5              # 0 copies all images alike, 1 all classes alike
  rotation: 10.0                # Degrees either way
  scale: 0.2                    # Share either way
  brightness: 0.25              # Share either way
  contrast: 0.25                # Share either way
  hue: 0.015                    # Share of the colour circle either way
  saturation: 0.4               # Share either way
  flip: 0.5                     # Chance of a left-right flip
  noise: 0.25                   # Chance of sensor noise
  blur: 0.2                     # Chance of blur
train:
  epochs: null                  # Overrides every arm's own
  pretrained: null              # Overrides every arm's own
  devices: null                 # GPUs, or CPU processes; null takes every GPU
evaluate:
  max_train_images: 150         # Train images that are scored; other splits are scored whole
  resamples: 1000               # Bootstrap draws behind each 95% interval
  keep_animals: 0.98            # Share of animal images that the empty filter must keep
  timed_images: 0               # Record response_ms from so many; 0 keeps the metrics repeatable
audit:
  layer: null                   # Where Grad-CAM looks, or that by arm; null is the family's own choice
  max_images: 32                # Images of each split whose heat is measured
  covered: 6                    # Images of each split that are run again with the animal covered
  moved: 20                     # Animals that are moved into a frame of another species
  pictures: 3                   # Heat pictures of each split, the same images for every arm
  label_images: 2000            # Further train images that may be run to check their labels
  label_pictures: 12            # Pictures of the likeliest label mistakes
  min_heat_over_chance: 1.0     # Fail if the boxes surely get less heat than this
  max_survival: 0.3             # Fail if surely more detections outlast their animal
  max_following: 0.2            # Fail if surely more moved animals change species
export:
  precisions: null              # null takes the family's own: all three for YOLO and edge. fp32 is always written
  max_images: 36                # Val images that the FP32 export is run on
  max_scored_images: 500        # Val images that FP16 and INT8 are run on
  calibration_images: 64        # Training images that INT8 takes its ranges from
  min_agreement: 0.97           # Share of detections that must be the same
  min_int8_agreement: 0.85      # Share of INT8's that must be much the same
  max_drop: 0.01                # The map50_supported that an export may lose
  max_class_loss: 0.25          # Share of a well-sampled class's AP50 that it may lose
register:
  name: trapline                # The model's name in MLflow; each project on a server needs its own
  project: ''                   # Marks that name as this project's. `trapline run` fills it in when real data arrives
promote:
  enabled: true                 # false registers versions and leaves the champion alone
  floor: 0.1                    # The score over chance that a first champion needs
  margin: 0.02                  # The score that a model with new data or species may lose
  min_gain: 0.0                 # Any other model must gain more score than this
  max_class_loss: 0.5           # The share of its AP that a class with ten val labels may lose
store:
  max_gb: 50.0                  # Features and checkpoints kept between runs
arms:
  dinov2:
    family: dinov2
    epochs: 8                   # Of each head
    batch_size: 8
    pretrained: true            # true downloads weights, false starts from random, or a file
    validate_every: 0           # 0, as only the finished model can be scored
    teacher: null               # An arm that trains first, and labels unreviewed images for this one
    backbone: vit_small_patch14_reg4_dinov2.lvd142m # A DINOv2 model of timm
    frame_hw: [336, 448]        # The whole picture's input size
    frame_blocks: 8             # Transformer blocks that the frame passes
    crop: 252                   # The input size of the second look at each box
    crop_blocks: 12             # Transformer blocks that a crop passes
    crops_per_box: 2            # Shifted and mirrored crops of each training box
    head_width: 48
    learning_rate: 0.003
    box_loss: giou
    unknown_share: 0.03         # Of known species' animals on new cameras, may come out unknown; 0 is off
    sequence_weight: 1.0        # How far a burst's frames vote on the species; 0 is off
  edge: {family: edge}
  rcnn: {family: rcnn, kind: rcnn, proposals: 2000, regions: 32}
  fast-rcnn: {family: rcnn, kind: fast, proposals: 2000}
  faster-rcnn: {family: rcnn}
  mask-rcnn: {family: rcnn, kind: mask}
  deformable-rcnn: {family: rcnn, kind: rcnn, deformable: true, proposals: 2000, regions: 32}
  deformable-fast-rcnn: {family: rcnn, kind: fast, deformable: true, proposals: 2000}
  deformable-faster-rcnn: {family: rcnn, deformable: true}
  deformable-mask-rcnn: {family: rcnn, kind: mask, deformable: true}
  yolo11n: {family: ultralytics}
  yolo26n: {family: ultralytics, model: yolo26n}
  yolov5: {family: yolov5}
  yolov6n: {family: yolov6}
  repacid: {family: yolov6, box_loss: ciou, block: repacid, heads: 2, dfl: true, anchors: 2}
  repacid-opt: {family: yolov6, box_loss: ciou, block: repacid, heads: 2, dfl: true, anchors: 2, rep_optimizer: true}
  yolov7: {family: yolov7}
  yolov8n: {family: yolov8, epochs: 100, validate_every: 5, rectangular: true, scale: n}
  yolov8s: {family: yolov8}
  yolov8s-wiou: {family: yolov8, box_loss: wiou-v3}
  yolov8s-gam: {family: yolov8, gam: true, p2: true}
  yolov8s-gam-wiou: {family: yolov8, box_loss: wiou-v3, gam: true, p2: true}
