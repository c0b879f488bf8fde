"""The baseline: one Office-31 run in the manner of DomainBed and Dassl.

Images are decoded by PIL in DataLoader workers at every step, the network runs in float32 and
NCHW, and the optimiser is torch's default. The network, frozen layers, losses, batch, steps and
final evaluation are odgbench's. It prints its timings as JSON.
"""

import argparse
import json
import os
import random
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision import transforms
from torchvision.datasets import ImageFolder
from torchvision.datasets.folder import pil_loader

from odgbench import Backbone, Batch, Method, Outputs
from odgbench.datasets.office31 import OFFICE31
from odgbench.engine.plugins import find_method
from odgbench.engine.pretrained import LENET, find_backbone
from odgbench.engine.small_maps import WideConv2d
from odgbench.methods.sodgnet.triplets import Triplets
from odgbench.metrics import compute_metrics
from odgbench.record import Predictions
from odgbench.settings import recipes_for

WORKERS = min(8, os.cpu_count() or 1)
TEST_BATCH = 64
WARM_UP_STEPS = 3
Sample = tuple[str, int]


class PlainBackbone(Backbone):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        for layer in self.modules():
            if isinstance(layer, WideConv2d):
                layer.__class__ = nn.Conv2d

    def stem(self, images: Tensor) -> Tensor:
        return self.early((images - self.mean) / self.std)

    def rest(self, maps: Tensor) -> Tensor:
        return self.late(maps)


class Files(Dataset[list[tuple[Tensor, int]]]):
    def __init__(self, samples: list[Sample], size: int, train: bool, triplets: bool) -> None:
        self.samples, self.triplets = samples, triplets
        self.labels = np.array([label for _, label in samples])
        flip = [transforms.RandomHorizontalFlip()] * train
        steps = [transforms.Resize((size, size)), *flip, transforms.ToTensor()]
        self.transform = transforms.Compose(steps)

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> list[tuple[Tensor, int]]:
        chosen = [index]
        if self.triplets:
            same = self.labels == self.labels[index]
            chosen += [random.choice(np.flatnonzero(mask)) for mask in (same, ~same)]
        paths, labels = zip(*(self.samples[each] for each in chosen), strict=True)
        return list(zip(map(self.transform, map(pil_loader, paths)), labels, strict=True))

    def draw(self, step: int, count: int) -> Batch:
        return Batch(torch.stack([self[index][0][0] for index in range(count)]), torch.empty(0))


def samples_of(root: Path, domain: str) -> list[Sample]:
    folder = ImageFolder(next((root / domain).glob("**/back_pack")).parent)
    labels = dict.fromkeys(OFFICE31.unknown, len(OFFICE31.known))
    labels |= {name: label for label, name in enumerate(OFFICE31.known)}
    named = [(path, folder.classes[index]) for path, index in folder.samples]
    return [(path, labels[name]) for path, name in named if name in labels]


def batches(files: Files, device: str, **options: Any) -> Iterator[Batch]:
    for parts in DataLoader(files, num_workers=WORKERS, pin_memory=device != "cpu", **options):
        first, *partners = (Batch(*(each.to(device) for each in part)) for part in parts)
        yield Triplets(first.images, first.labels, *partners) if partners else first


def train(method: Method, files: Files, device: str) -> float:
    """Returns images a second, once the workers have started."""
    settings = method.settings
    trainable = [each for each in method.parameters() if each.requires_grad]
    optimizer: torch.optim.Optimizer = (
        torch.optim.Adam(trainable, settings.lr)
        if settings.optimizer == "adam"
        else torch.optim.SGD(trainable, settings.lr, settings.momentum, 0, settings.weight_decay)
    )
    sampler = RandomSampler(files, num_samples=method.total_steps * settings.batch_size)
    loader = batches(files, device, batch_size=settings.batch_size, sampler=sampler)
    ends = []
    method.train()
    for step, batch in enumerate(loader):
        method.before_step(step)
        loss = method.loss(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
        ends.append(time.perf_counter())
    return settings.batch_size / float(np.diff(ends[WARM_UP_STEPS:]).mean())


@torch.no_grad()
def infer(method: nn.Module, files: Files, device: str) -> Outputs:
    parts = [method(batch.images) for batch in batches(files, device, batch_size=TEST_BATCH)]
    return Outputs(torch.cat([p.features for p in parts]), torch.cat([p.logits for p in parts]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("office31", type=Path)
    parser.add_argument("--method", default="erm", choices=["erm", "openmax", "sodgnet"])
    parser.add_argument("--backbone", default=OFFICE31.backbone)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    random.seed(given.seed)
    torch.manual_seed(given.seed)

    info, kind = find_backbone(given.backbone), find_method(given.method).load()
    size, classes = info.usual_size, len(OFFICE31.known)
    changed = {"image_size": size} | ({"steps": given.steps} if given.steps else {})
    settings = kind.Settings.resolve(recipes_for("cpu", lenet=info == LENET, toy=False), changed)
    source = [each for each in samples_of(given.office31, "amazon") if each[1] < classes]
    random.shuffle(source)
    validation, source = source[: len(source) // 10], source[len(source) // 10 :]
    backbone = PlainBackbone(info, settings, "fp32").to(given.device)
    plain = Files(source, size, train=False, triplets=False)
    context: Any = SimpleNamespace(settings=settings, backbone=backbone, classes=classes)
    vars(context).update(source=plain, seed=given.seed, device=torch.device(given.device))
    method: Any = kind(context).to(given.device)
    method.infer = lambda files: infer(method, files, given.device)

    training = train(method, Files(source, size, True, given.method == "sodgnet"), given.device)
    method.eval().fit()
    method.infer(Files(validation, size, train=False, triplets=False))
    started, images, hs = time.perf_counter(), 0, []
    for domain in ("dslr", "webcam"):
        target = Files(samples_of(given.office31, domain), size, train=False, triplets=False)
        outputs = method.infer(target)
        best, scores = (each(outputs).cpu().numpy() for each in (method.classify, method.score))
        predictions = Predictions(target.labels, best, scores)
        hs.append(compute_metrics(predictions, classes, method.threshold())["hs"])
        images += len(target)
    scoring = images / (time.perf_counter() - started)
    print(json.dumps({"training": training, "scoring": scoring, "hs": np.mean(hs)}))


if __name__ == "__main__":
    main()
