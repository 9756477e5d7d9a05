"""Stock Ultralytics, set up to use no network and send nothing."""

import os
import shutil
from pathlib import Path

import matplotlib


def ultralytics_in(folder):
    """The package, with its settings in `folder`, which becomes the working folder. Call it in a process of its own."""
    settings = folder / "settings" / "Ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    # With a font in place it downloads none.
    shutil.copy(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), settings / "Arial.ttf")
    os.environ.update(YOLO_CONFIG_DIR=str(settings.parent), YOLO_VERBOSE="false", YOLO_OFFLINE="true")
    os.chdir(folder)
    import ultralytics

    ultralytics.settings.update(dict.fromkeys(["sync", "dvc", "mlflow"], False))
    return ultralytics
