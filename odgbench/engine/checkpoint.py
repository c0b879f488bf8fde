"""Saving and restoring all that an unbroken run would hold at a step."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from odgbench.engine.method import Method
from odgbench.engine.tensorfile import load_tensors, save_tensors
from odgbench.messages import say


@dataclass
class History:
    step: int = 0  # how many are done
    seconds: float = 0.0
    first_loss: float | None = None
    loss_sum: float = 0.0  # since the last point of the curve
    loss_curve: list[tuple[int, float]] = field(default_factory=list)


def save_checkpoint(
    path: Path, method: Method, optimizer: torch.optim.Optimizer, history: History
) -> None:
    tensors = {f"model/{name}": value for name, value in method.state_dict().items()}
    numbers: dict[str, Any] = {}
    for index, state in optimizer.state_dict()["state"].items():
        for name, value in state.items():
            (tensors if isinstance(value, Tensor) else numbers)[f"{index}/{name}"] = value
    notes = {
        "history": asdict(history),
        "optimizer": numbers,
        "diagnostics": method.diagnostics,
        "pools": [len(pool) for pool in method.pools],
    }
    save_tensors(path, tensors, notes)


def resume(path: Path, method: Method, optimizer: torch.optim.Optimizer) -> History:
    """Restore the checkpoint if there is a sound one, and say how far training has come."""
    stored_rows = [pool.recover() for pool in method.pools]
    loaded = load_tensors(path)
    if loaded is None or any(map(int.__lt__, stored_rows, loaded[1]["pools"])):
        if path.exists():
            say("A checkpoint is damaged, so that run starts again.")
        return History()
    tensors, notes = loaded
    parts: dict[str, dict[str, Any]] = {}
    for key, value in (tensors | notes["optimizer"]).items():
        owner, _, name = key.partition("/")
        parts.setdefault(owner, {})[name] = value
    method.load_state_dict(parts.pop("model"))
    method.diagnostics = notes["diagnostics"]
    for pool, length in zip(method.pools, notes["pools"], strict=True):
        pool.rewind(length)
    state = {int(index): values for index, values in parts.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    _match_layouts(optimizer)
    return History(**notes["history"])


def _match_layouts(optimizer: torch.optim.Optimizer) -> None:
    """Fused optimisers walk raw memory, so their state must be channels-last like its weight."""
    for parameter, state in optimizer.state.items():
        for name, value in state.items():
            if isinstance(value, Tensor) and value.shape == parameter.shape:
                state[name] = torch.empty_like(parameter).copy_(value)
