"""Choosing the device and precision, and making a process fast and repeatable on them."""

import ctypes
import os
import platform
import random
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from odgbench.errors import UsageError
from odgbench.version import __version__

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose_devices(name: str | None) -> list[str]:
    """The devices that `--device` stands for: every visible GPU unless it names one."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    apple = ["mps"] if torch.backends.mps.is_available() else []
    options = {"auto": gpus or apple or ["cpu"], "cuda": gpus}
    options |= {device: [device] for device in ["cpu", *gpus, *apple]}
    if chosen := options.get((name or "auto").lower()):
        return chosen
    present = ", ".join(option for option, devices in options.items() if devices)
    raise UsageError(f"This machine has no device {name!r}. Choose --device from: {present}.")


def choose_precision(name: str, device: str) -> str:
    if name == "bf16" and device == "mps":
        raise UsageError("bf16 is not supported on mps. Use --precision fp32.")
    if name != "auto":
        return name
    return "bf16" if _has_native_bfloat16(device) else "fp32"


def _has_native_bfloat16(device: str) -> bool:
    """Emulated bfloat16 works nearly anywhere, but is far slower than float32."""
    if device.startswith("cuda"):
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device == "cpu" and bool({"avx512_bf16", "amx_bf16"} & set(_cpu_info("flags").split()))


def _cpu_info(key: str) -> str:
    source = Path("/proc/cpuinfo")
    lines = source.read_text().splitlines() if source.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(key)), "")


def memory_format(device: torch.device) -> torch.memory_format:
    # On MPS, many releases of torch fail in the backward pass of a channels-last network.
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def prepare(device: torch.device) -> None:
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = False
        torch.use_deterministic_algorithms(True, warn_only=True)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        # The fused attention kernels have no repeatable backward pass.
        torch.backends.cuda.enable_flash_sdp(False)
        torch.backends.cuda.enable_mem_efficient_sdp(False)
        torch.backends.cuda.enable_cudnn_sdp(False)
    elif platform.libc_ver()[0] == "glibc":
        # glibc would hand each step's large buffers back to the system, and fault them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def seed_all(device: torch.device, *entropy: int) -> None:
    """Seed every global generator that a method might draw from."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    # torch.manual_seed visits every backend, which is too slow to do at each step.
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        getattr(torch, device.type).manual_seed(seed)


def describe(device: torch.device) -> dict[str, str]:
    cpu = _cpu_info("model name") or platform.processor() or platform.machine()
    return {
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else cpu,
        "device": device.type,
        "threads": str(torch.get_num_threads()),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "timm": version("timm"),
        "odgbench": __version__,
    }
