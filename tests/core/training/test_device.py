import os

import pytest
import torch
from scripted import run

SETTINGS = {"env": "CartPole-v1", "algo": "dqn", "steps": 200, "learning_starts": 100}
pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose GPU does not work")


@pytest.fixture
def card(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: NVIDIA GeForce GTX 1080 (UUID: GPU-1)'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)


def test_a_gpu_that_is_available_but_cannot_compute_is_passed_over(monkeypatch):
    plain = run(**SETTINGS)
    assert "unusable-gpu" not in plain.findings
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    fallen_back = run(**SETTINGS)
    assert fallen_back.status.device == "cpu"
    assert "cannot compute on the GPU: " in fallen_back.findings["unusable-gpu"].message
    torch.testing.assert_close(fallen_back.weights, plain.weights, rtol=0, atol=0)


@pytest.mark.skipif(os.name != "posix", reason="uses a shell script")
def test_a_card_that_torch_does_not_find_is_named_unless_it_was_not_wanted(card, monkeypatch):
    assert "finds no GPU" in run(**SETTINGS).findings["unusable-gpu"].message
    assert "unusable-gpu" not in run(**SETTINGS, device="cpu").findings
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "unusable-gpu" not in run(**SETTINGS).findings
