"""How long jobs will take, from a brief timing of their backbone on this machine."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress

import torch

from odgbench.engine.backbones import Backbone
from odgbench.engine.device import describe, memory_format, prepare
from odgbench.engine.job import Job
from odgbench.engine.models import ModelFolder
from odgbench.engine.run import Run
from odgbench.files import write_text
from odgbench.paths import cache_dir
from odgbench.settings import Settings
from odgbench.spec import digest

_SHAPE = ("image_size", "freeze_stem", "freeze_backbone")
_TIMED_BATCH = 16
_SCORING_PASSES = 1 / 3  # a forward pass, as a share of a training pass
_SECONDS_A_JOB = 0.5
_TIMING_KEPT_SECONDS = 600  # the machine may have been busy


def estimate_seconds(jobs: Sequence[Job], device: str) -> list[float]:
    rates: dict[str, float] = {}
    embedded: set[tuple[str, str]] = set()
    estimates = []
    machine = describe(torch.device(device))
    for job in jobs:
        run, spec = job.runs[0], job.runs[0].spec
        shape = [spec.settings.get(name) for name in _SHAPE]
        key = digest([machine, spec.backbone, spec.precision, shape])
        if key not in rates:
            rates[key] = _images_a_second(key, run, device)
        if spec.settings.get("freeze_backbone"):
            # Its rate is that of forward passes, and each image needs one for all runs.
            new = [d for d in (spec.source, *spec.targets) if (key, d.fingerprint) not in embedded]
            embedded |= {(key, domain.fingerprint) for domain in new}
            flipped = spec.source.images if spec.source in new and spec.settings["flip"] else 0
            passes = float(flipped + sum(domain.images for domain in new))
        else:
            models = [ModelFolder(training_key) for training_key in job.training_keys]
            untrained = sum(bool(job.stale_before) or not each.looks_finished() for each in models)
            scored = sum(target.images for target in spec.targets)
            passes = untrained * run.image_passes + _SCORING_PASSES * scored
        estimates.append(passes / rates[key] + _SECONDS_A_JOB)
    return estimates


def _images_a_second(key: str, run: Run, device: str) -> float:
    file = cache_dir() / "speeds" / key
    with suppress(OSError, ValueError):
        if time.time() - file.stat().st_mtime < _TIMING_KEPT_SECONDS:
            return max(float(file.read_text()), 1e-3)
    try:
        rate = _time_backbone(run, device)
    except (RuntimeError, AssertionError):
        return math.inf  # the run itself will meet the same error at once, and record it
    write_text(file, str(rate))
    return rate


def _time_backbone(run: Run, device: str) -> float:
    prepare(torch.device(device))
    settings = Settings.model_validate(
        {k: v for k, v in run.spec.settings.items() if k in Settings.model_fields}
    )
    backbone = Backbone(run.backbone, settings, run.spec.precision).to(device)
    backbone.to(memory_format=memory_format(torch.device(device))).train()
    images = torch.zeros(_TIMED_BATCH, 3, settings.image_size, settings.image_size, device=device)
    timings: list[float] = []
    while len(timings) < 2 or sum(timings[1:]) < 0.3:
        started = time.perf_counter()
        with torch.enable_grad():
            total = backbone.rest(backbone.stem(images)).sum()
            if total.requires_grad:
                total.backward()
        total.item()
        timings.append(time.perf_counter() - started)
    return _TIMED_BATCH / min(timings)
