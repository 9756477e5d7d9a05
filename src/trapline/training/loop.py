"""The one training loop: every lesson of a network, in order, on Lightning."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

from trapline.errors import TraplineError
from trapline.files import digest
from trapline.hardware import best_device, has_fast_bfloat16, keep_freed_memory
from trapline.models.network import Network, TrainingSet
from trapline.progress import say
from trapline.training.learner import Checkpoint, EpochListener, Learner, Validation


def fit(
    network: Network,
    data: TrainingSet,
    checkpoint: Checkpoint | None = None,
    validation: Validation | None = None,
    devices: int | None = None,
    on_epoch: EpochListener | None = None,
) -> list[dict[str, Any]]:
    """Train `network` in place and return its history. An interrupted call goes on from `checkpoint`.

    With several devices, `on_epoch` and `validation` are pickled into the first process.
    """
    keep_freed_memory()
    history: list[dict[str, Any]] = []
    saved = []
    for lesson in network.to(best_device()).lessons(data):
        own = Checkpoint(checkpoint.store, digest(checkpoint.key, lesson.name)) if checkpoint else None
        learner = Learner(lesson.train(), data.seed, len(history), own, validation, on_epoch)
        if learner.first_epoch:
            say(f"Resuming {lesson.name} after epoch {learner.first_epoch} of {lesson.epochs}")
        if learner.first_epoch < lesson.epochs:
            _run(learner, devices)
        learner.keep_best()
        network.to(best_device()).eval()
        history += learner.history
        saved += [own] if own else []
    for each in saved:
        each.store.delete(each.key)
    return history


def _run(learner: Learner, devices: int | None) -> None:
    try:
        with warnings.catch_warnings(), _without_main_module(), _determinism_put_back():
            warnings.filterwarnings("ignore", module="lightning")
            _trainer(learner.lesson.epochs - learner.first_epoch, devices).fit(learner)
    except SystemExit as error:  # What Lightning makes of Ctrl-C and of SIGTERM, the latter with exit code 0.
        raise KeyboardInterrupt from error
    except ProcessRaisedException as error:  # All that comes back from one of DDP's processes is its traceback.
        _, ours, message = str(error).rpartition(f"{TraplineError.__name__}: ")
        if ours:
            raise TraplineError(message.strip()) from error
        raise
    except ProcessExitedException as error:
        raise TraplineError(
            f"A training process was killed ({error}), as happens when memory runs out. Close other programs, or lower "
            "the arm's batch_size or train.devices."
        ) from error
    finally:
        learner.on_train_end()  # So that an error's message has a line of its own.


@contextmanager
def _without_main_module() -> Iterator[None]:
    """Or each spawned process, of DDP or of a loader, would run a user's script again if it has no main guard."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _determinism_put_back() -> Iterator[None]:
    """Lightning sets it for the whole process, where it would change the kernels of a run's later stages."""
    mode = torch.get_deterministic_debug_mode()
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)


def _trainer(epochs: int, devices: int | None) -> Trainer:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    gpus = torch.cuda.device_count()
    devices = devices or (gpus if gpus and torch.distributed.is_nccl_available() else 1)  # Windows has no NCCL.
    if 0 < gpus < devices:
        raise TraplineError(f"params.yaml: train.devices is {devices}, but there are {gpus} GPUs. Lower it.")
    return Trainer(
        accelerator="cuda" if gpus else "cpu",
        devices=devices,
        # Plain `ddp` would start the whole command again in each process.
        strategy="ddp_spawn" if devices > 1 else "auto",
        plugins=[LightningEnvironment()],
        precision="bf16-mixed" if gpus and has_fast_bfloat16(best_device()) else "32-true",
        deterministic="warn" if gpus else None,
        max_epochs=epochs,
        use_distributed_sampler=False,
        barebones=True,
    )
