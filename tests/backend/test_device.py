"""A GPU that cannot be used is named with its cause, never passed over in silence."""

import os
import sysconfig

import pytest
import torch

from longtake.gpu import GB, claim_gpu_memory
from longtake.job.errors import InputError, LongtakeError
from longtake.splats.device import choose_device


@pytest.mark.skipif(os.name == "nt", reason="Triton brings its own compiler there")
def test_a_missing_compiler_and_missing_headers_are_named(triton_device, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (8, 6))
    monkeypatch.setattr(sysconfig, "get_path", lambda name: tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    warnings = []

    assert choose_device("auto", warnings.append).type == "cpu"
    assert all(words in warnings[0] for words in ("the CPU will be", "install gcc", "Python's headers"))
    with pytest.raises(InputError, match="install gcc"):
        choose_device("cuda", warnings.append)


@pytest.mark.skipif(os.name == "nt", reason="Triton brings its own compiler there")
def test_no_other_compiler_stands_in_for_the_chosen_one(triton_device, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (8, 6))
    (tmp_path / "clang").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CC", "gcc-99")
    with pytest.raises(InputError, match="install gcc-99"):
        choose_device("cuda", print)


def test_a_card_too_old_for_triton_is_named(triton_device, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 5))
    with pytest.raises(InputError, match="RTX 30"):
        choose_device("cuda", print)


@pytest.mark.parametrize(
    ("budget", "free", "held", "allowed"),
    [
        (0, 20, 0, 18.5),
        (8, 20, 0, 7.25),
        (24, 10, 0, 9.75),
        (0, 0, 3, 2.75),  # another program has taken the rest of the card
        (0, 1, 3, 3),
        (0, 1, 0, 0),
    ],
)
def test_the_allocator_is_capped_at_the_budget_or_at_what_is_free(budget, free, held, allowed, monkeypatch):
    caps = []
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free * GB, 32 * GB))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: held * GB)
    monkeypatch.setattr(torch.cuda, "max_memory_reserved", lambda: held * GB)
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", caps.append)

    assert claim_gpu_memory(budget) == allowed * GB
    assert caps == [allowed / 32]


def test_a_card_too_full_to_start_on_is_named(monkeypatch):
    def mem_get_info():
        raise torch.AcceleratorError("CUDA error: out of memory")

    monkeypatch.setattr(torch.cuda, "mem_get_info", mem_get_info)
    with pytest.raises(LongtakeError, match="close other programs"):
        claim_gpu_memory(0)
