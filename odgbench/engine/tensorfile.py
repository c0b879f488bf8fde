"""Tensors and notes in one safetensors file. Loading one checks it, and runs no code."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from odgbench.files import atomic


def save_tensors(path: Path, tensors: Mapping[str, Tensor], notes: Mapping[str, Any]) -> None:
    plain = {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }
    text = json.dumps(notes)
    with atomic(path) as scratch:
        scratch.write_bytes(save(plain, {"notes": text, "checksum": checksum(plain, text)}))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
    """The tensors and notes, or None when the file is missing or damaged."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    except (OSError, SafetensorError):
        return None
    if header.get("checksum") != checksum(tensors, header.get("notes", "")):
        return None
    return tensors, json.loads(header["notes"])


def checksum(tensors: Mapping[str, Tensor], notes: str = "") -> str:
    total = hashlib.sha256(notes.encode())
    for name, tensor in sorted(tensors.items()):
        total.update(f"{name}{tensor.dtype}{list(tensor.shape)}".encode())
        total.update(tensor.contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return total.hexdigest()[:16]
