"""The training loop: determinism, resuming, choosing an epoch, and several processes."""

import signal
import sys
from types import ModuleType

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import run_stages, small_params
from tests.training import line
from tests.training.line import SLOPES, Line
from trapline import TraplineError
from trapline.files import read_json
from trapline.models.network import TrainingSet
from trapline.project.layout import Project
from trapline.store import Store
from trapline.training.batches import EpochOrder
from trapline.training.learner import Checkpoint, Validation
from trapline.training.loop import fit


def data(seed=0):
    return TrainingSet([], None, seed)


def test_the_seed_decides_the_history():
    first, again, other = (fit(Line(0.2), data(seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert [row["step"] for row in first] == list(range(10))


@pytest.mark.parametrize("stop_at", [0, 4, 6])
def test_interrupted_training_ends_exactly_as_an_unbroken_one(tmp_path, stop_at):
    def stop(step, metrics):
        if step == stop_at:
            raise MemoryError

    unbroken, resumed, steps = Line(0.2), Line(0.2), []
    checkpoint = Checkpoint(Store(tmp_path, 10**9), "key")
    with pytest.raises(MemoryError):
        fit(Line(0.2), data(), checkpoint, on_epoch=stop)
    assert fit(resumed, data(), checkpoint, on_epoch=lambda step, _: steps.append(step)) == fit(unbroken, data())
    assert (resumed.slopes() == unbroken.slopes()).all()
    assert steps[0] >= {0: 1, 4: 5, 6: 6}[stop_at]
    assert not list(tmp_path.glob("*/*"))


def test_a_request_to_end_stops_training_as_ctrl_c_does():
    """Left to Lightning, the process would exit with 0, as if it had finished."""
    with pytest.raises(KeyboardInterrupt):
        fit(Line(), data(), on_epoch=lambda *_: signal.raise_signal(signal.SIGTERM))


def test_training_leaves_torch_as_deterministic_as_it_was():
    """On a GPU Lightning switches that on, as this listener does."""
    fit(Line(), data(), on_epoch=lambda *_: torch.set_deterministic_debug_mode("warn"))
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_training_process_that_is_killed_gives_one_message():
    def killed(step, metrics):
        raise torch.multiprocessing.ProcessExitedException("process 1 terminated with signal SIGKILL", 1, 0, -9)

    with pytest.raises(TraplineError, match=r"SIGKILL.*memory runs out"):
        fit(Line(), data(), on_epoch=killed)


def test_the_epoch_that_validates_best_is_kept():
    network, seen, scores = Line(), [], iter([0.1] * 5 + [0.2, 0.9, 0.3, 0.3, 0.3])

    def score():
        seen.append(network.slopes().copy())
        return next(scores)

    fit(network, data(), validation=Validation(score, every=1))
    assert (network.slopes() == seen[6]).all()
    assert (seen[6] != seen[-1]).any()


def test_a_diverging_loss_stops_with_a_message(monkeypatch):
    monkeypatch.setattr(line, "SLOPES", SLOPES * np.nan)
    with pytest.raises(TraplineError, match="diverged in epoch 1"):
        fit(Line(), data())


@given(st.integers(1, 50), st.integers(1, 4), st.integers(0, 5))
def test_processes_share_an_epoch_evenly_and_miss_nothing(examples, processes, epoch):
    shares = [[index for _, index in EpochOrder(examples, 0, epoch, rank, processes)] for rank in range(processes)]
    assert len({len(share) for share in shares}) == 1
    assert {index for share in shares for index in share} == set(range(examples))
    assert sum(map(len, shares)) < examples + processes


def test_two_processes_train_to_the_accuracy_of_one_from_a_script_with_no_main_guard(trained, tmp_path, monkeypatch):
    script = ModuleType("__main__")
    script.__file__ = str(tmp_path / "script.py")
    (tmp_path / "script.py").write_text("raise SystemExit('The script ran again')")
    monkeypatch.setitem(sys.modules, "__main__", script)
    project = Project(tmp_path)
    (tmp_path / "out").mkdir()
    for name in ("catalog", "splits", "located", "augmented"):
        project.path(name).symlink_to(trained.path(name))
    run_stages(project, small_params(train={"devices": 2}), "train", "evaluate")
    one, two = (read_json(each.path("evaluation", "dinov2") / "metrics.json") for each in (trained, project))
    assert one["train"]["map50"] > 0.8
    for split in ("train", "trans_test"):
        assert two[split]["map50"] == pytest.approx(one[split]["map50"], abs=0.1)
