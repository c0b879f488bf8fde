"""The one training loop."""

import math
import os
import time
from collections.abc import Callable, Collection

import torch

from odgbench.engine.checkpoint import History, resume, save_checkpoint
from odgbench.engine.device import seed_all
from odgbench.engine.method import Method
from odgbench.engine.models import ModelFolder
from odgbench.messages import say

_CURVE_POINTS = 25
# Adam can blow the weights up without the loss ever leaving float32's range.
_DIVERGED_FACTOR = 1000


class Diverged(Exception):
    pass


def spaced_steps(total: int, count: int) -> list[int]:
    """At most `count` evenly spaced steps, ending with the last."""
    return sorted({math.ceil(total * (index + 1) / count) for index in range(count)})


def train(
    method: Method, folder: ModelFolder, keep: Collection[int], progress: Callable[[float], None]
) -> None:
    """Train, from a checkpoint if there is one, saving the weights after each step in `keep`."""
    device, seed, total = method.context.device, method.context.seed, method.total_steps
    optimizer = method.optimizer()
    rates = [group["lr"] for group in optimizer.param_groups]
    history = resume(folder.checkpoint, method, optimizer)
    if history.step:
        say(f"Resuming from step {history.step} of {total}.")
    curve_steps = set(spaced_steps(total, _CURVE_POINTS))
    interval = float(os.environ.get("ODGBENCH_CHECKPOINT_SECONDS") or 120)
    # Summed on the device: reading a loss at every step would make the host wait for it.
    loss_sum = torch.tensor(history.loss_sum, device=device)
    saved_at = time.monotonic()
    method.train()
    for step in range(history.step, total):
        # Seeding by the step lets a resumed run repeat an unbroken one with no generator state.
        seed_all(device, seed, step, 1)
        method.before_step(step)
        seed_all(device, seed, step, 2)
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * method.lr_factor(step)
        loss = method.loss(method.batch(step))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        method.after_step(step)

        loss_sum += loss.detach()
        history.step = step + 1
        if history.first_loss is None:
            history.first_loss = loss.item()
        if history.step in curve_steps:
            _add_curve_point(history, loss_sum.item())
            loss_sum.zero_()
        if history.step in keep and history.step < total:
            folder.save(history.step, method, {})
        if history.step < total and (elapsed := time.monotonic() - saved_at) >= interval:
            history.seconds += elapsed
            history.loss_sum = loss_sum.item()
            save_checkpoint(folder.checkpoint, method, optimizer, history)
            saved_at = time.monotonic()
        progress(history.step / total)

    history.seconds += time.monotonic() - saved_at
    seed_all(device, seed, total, 1)
    with method.frozen(), torch.no_grad():
        diagnostics = method.diagnostics | method.diagnose()
    notes = {"seconds": history.seconds, "loss_curve": history.loss_curve}
    folder.save(total, method, notes | {"diagnostics": diagnostics})
    folder.drop_checkpoint()


def _add_curve_point(history: History, loss_sum: float) -> None:
    since = history.loss_curve[-1][0] if history.loss_curve else 0
    mean = loss_sum / (history.step - since)
    if not math.isfinite(mean) or abs(mean) > _DIVERGED_FACTOR * max(
        1, abs(history.first_loss or 0)
    ):
        raise Diverged(f"the loss diverged to {mean:.3g} by step {history.step}. Lower lr.")
    history.loss_curve.append((history.step, float(f"{mean:.4g}")))
