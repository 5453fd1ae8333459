"""What a tower needs of a runtime, and which runtime a spec gets on this machine."""

import ctypes
import os
import re
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np
from tokenizers import Tokenizer

from encoders.towers.weights import pinned
from schemas.errors import Misconfigured
from schemas.model import ImageSpec, TextSpec

Item = TypeVar("Item")
Collate = Callable[[Sequence[Item]], tuple[np.ndarray, ...]]
"""Turns a batch of items into a network's inputs. Runtimes call it from several threads."""


class Runner(Protocol):
    def tokenizer(self, spec: TextSpec) -> Tokenizer: ...

    def run(self, items: Sequence[Item], collate: Collate[Item]) -> np.ndarray:
        """One pooled row for each item, of which there is at least one."""
        ...


def open_runner(spec: TextSpec | ImageSpec, device: str) -> Runner:
    spec, device = pinned(spec), choose_device(device)
    # Each runtime is imported only where it is used: torch alone costs seconds and hundreds of megabytes.
    if device == "cpu" and spec.cpu_runtime != "torch-fp32":
        from encoders.towers.onnx_runner import OnnxRunner

        return OnnxRunner(spec)
    from encoders.towers.torch_runner import TorchRunner

    return TorchRunner(spec, device)


def choose_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise Misconfigured("The towers' device must be auto, cpu, cuda or cuda:N.")
    if device == "auto":
        return "cuda" if _gpu_count() else "cpu"
    if device != "cpu" and int(device.partition(":")[2] or 0) >= _gpu_count():
        raise Misconfigured("The towers are set to a CUDA device that torch does not find. Set the device to auto.")
    return device


def _gpu_count() -> int:
    # Torch is asked only where there is a driver.
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count()


def thread_count() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not (np.isfinite(norms) & (norms > 0)).all():
        raise Misconfigured("The model gives vectors that are zero or not numbers. Its weights are faulty.")
    return np.asarray(vectors / norms, np.float32)
