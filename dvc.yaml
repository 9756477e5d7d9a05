# The pipeline. Its settings are in params.yaml.
stages:
  ingest:
    cmd: trapline stage ingest
    deps:
    - data
    - src/trapline/stages/ingest.py
    - src/trapline/data
    params:
    - ingest
    - trapline.lock:
      - code.ingest
    outs:
    - out/catalog
  validate:
    cmd: trapline stage validate
    deps:
    - out/catalog
    - src/trapline/stages/validate.py
    - src/trapline/data
    params:
    - validate
    - trapline.lock:
      - code.validate
    outs:
    - out/validation
  split:
    cmd: trapline stage split
    deps:
    - out/validation
    - cameras.csv
    - src/trapline/stages/split.py
    - src/trapline/data
    params:
    - split
    - seed
    - trapline.lock:
      - code.split
      - quick
    outs:
    - out/splits
  locate:
    cmd: trapline stage locate
    deps:
    - out/catalog
    - out/splits
    - src/trapline/stages/locate.py
    - src/trapline/data
    - src/trapline/models
    - src/trapline/inference
    - src/trapline/evaluation
    - src/trapline/training
    - src/trapline/prediction
    - src/trapline/locating
    params:
    - locate
    - seed
    - trapline.lock:
      - code.locate
    outs:
    - out/located
  augment:
    cmd: trapline stage augment
    deps:
    - out/catalog
    - out/located
    - src/trapline/stages/augment.py
    - src/trapline/data
    params:
    - augment
    - seed
    - trapline.lock:
      - code.augment
    outs:
    - out/augmented
  train:
    foreach: ${active}
    do:
      cmd: trapline stage train --arm ${item}
      deps:
      - out/catalog
      - out/splits
      - out/located
      - out/augmented
      - src/trapline/stages/train.py
      - src/trapline/data
      - src/trapline/models
      - src/trapline/inference
      - src/trapline/evaluation
      - src/trapline/training
      params:
      - arms.${item}
      - train
      - ingest
      - split
      - seed
      - trapline.lock:
        - code.train
        - quick
      outs:
      - out/arms/${item}/model
  evaluate:
    foreach: ${active}
    do:
      cmd: trapline stage evaluate --arm ${item}
      deps:
      - out/catalog
      - out/splits
      - out/arms/${item}/model
      - src/trapline/stages/evaluate.py
      - src/trapline/data
      - src/trapline/models
      - src/trapline/inference
      - src/trapline/evaluation
      params:
      - evaluate
      - seed
      - trapline.lock:
        - code.evaluate
        - quick
      outs:
      - out/arms/${item}/evaluation
  audit:
    foreach: ${active}
    do:
      cmd: trapline stage audit --arm ${item}
      deps:
      - out/catalog
      - out/splits
      - out/located
      - out/arms/${item}/model
      - out/arms/${item}/evaluation
      - src/trapline/stages/audit.py
      - src/trapline/data
      - src/trapline/models
      - src/trapline/inference
      - src/trapline/evaluation
      - src/trapline/audit
      params:
      - audit
      - seed
      - trapline.lock:
        - code.audit
      outs:
      - out/arms/${item}/audit
  export:
    foreach: ${active}
    do:
      cmd: trapline stage export --arm ${item}
      deps:
      - out/catalog
      - out/splits
      - out/located
      - out/arms/${item}/model
      - src/trapline/stages/export.py
      - src/trapline/data
      - src/trapline/models
      - src/trapline/inference
      - src/trapline/evaluation
      - src/trapline/export
      params:
      - export
      - seed
      - trapline.lock:
        - code.export
      outs:
      - out/arms/${item}/export
  register:
    cmd: trapline stage register
    deps:
    - out/validation
    - out/splits
    - out/located
    - out/arms
    - src/trapline/stages/register.py
    - src/trapline/registry
    params:
    - register
    - active
    - trapline.lock:
      - code.register
    outs:
    - out/registration:
        cache: false
  promote:
    cmd: trapline stage promote
    deps:
    - out/catalog
    - out/splits
    - out/arms
    - out/registration
    - src/trapline/stages/promote.py
    - src/trapline/data
    - src/trapline/models
    - src/trapline/inference
    - src/trapline/evaluation
    - src/trapline/registry
    params:
    - promote
    - ingest
    - active
    - trapline.lock:
      - code.promote
      - quick
    outs:
    - out/promotion:
        cache: false
  report:
    cmd: trapline stage report
    deps:
    - out/catalog
    - out/splits
    - out/validation
    - out/located
    - out/augmented
    - out/arms
    - out/registration
    - out/promotion
    - src/trapline/stages/report.py
    - src/trapline/data
    - src/trapline/evaluation
    - src/trapline/report
    params:
    - active
    - trapline.lock:
      - code.report
    outs:
    - out/report
    metrics:
    - out/metrics.json:
        cache: false
