"""Fetching a backbone's weights once. Later commands need neither the network nor timm to plan."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from torch import Tensor

from odgbench.engine.own_weights import OwnWeights, find_own_weights
from odgbench.engine.tensorfile import checksum, load_tensors, save_tensors
from odgbench.errors import UsageError
from odgbench.files import write_text
from odgbench.messages import say
from odgbench.names import fold, nearest
from odgbench.paths import cache_dir
from odgbench.spec import Frozen, digest

_PROTOCOL_SIZE, _DINOV2_SIZE = 128, 224
_LEAST_CLASSES = 100  # a classifier of fewer says little about anything else


class BackboneInfo(Frozen):
    name: str  # timm's, or ARCHITECTURE@HASH for a user's own weights
    weights: str = ""  # a hash; empty when trained from scratch
    image_size: int
    fixed_size: bool = False  # the network is built for one input size
    has_stem: bool  # it can be run in two halves, with feature maps between them
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    origin: str = ""  # where a user's own weights are, as `--backbone` takes it

    @property
    def architecture(self) -> str:
        return self.name.partition("@")[0]

    @property
    def usual_size(self) -> int:
        if self.architecture.partition(".")[0] == "resnet18":
            return _PROTOCOL_SIZE
        # timm lists DINOv2 at 518 pixels, but it is trained and used to classify at 224.
        return _DINOV2_SIZE if "dinov2" in self.name else self.image_size


LENET = BackboneInfo(name="lenet", image_size=28, has_stem=True)


def find_backbone(name: str) -> BackboneInfo:
    if fold(name) == LENET.name:
        return LENET
    own = find_own_weights(name)
    index = cache_dir() / "backbones" / f"{digest(own.stamp() if own else name)}.json"
    with suppress(OSError, ValidationError):
        return BackboneInfo.model_validate_json(index.read_bytes())
    info = _fetch(name)
    write_text(index, info.model_dump_json())
    return info


def stored_backbone(name: str, weights: str) -> BackboneInfo | None:
    """A backbone that the cache knows, wherever its file was last seen."""
    for index in sorted((cache_dir() / "backbones").glob("*.json"), key=os.path.getmtime)[::-1]:
        with suppress(OSError, ValidationError):
            info = BackboneInfo.model_validate_json(index.read_bytes())
            if (info.name, info.weights) == (name, weights):
                return info
    return None


def weights_file(info: BackboneInfo) -> Path:
    """The checked file of a pretrained backbone's weights, fetched again if it is not whole."""
    source = info.origin or info.name
    if load_tensors(_path(info)) is None and _fetch(source).weights != info.weights:
        raise UsageError(
            f"The weights of {source} have changed. "
            "Run `odgbench cache --clear` to use the new ones."
        )
    return _path(info)


def pretrained_classifier(info: BackboneInfo) -> tuple[dict[str, Tensor], int]:
    """The weights of the linear layer that it was pretrained with, if any, and its image size."""
    path = cache_dir() / "backbones" / f"{info.weights}-{digest(info.name)}-head.safetensors"
    if stored := load_tensors(path):
        return stored[0], stored[1]["size"]
    import timm

    published = None if info.origin else timm.get_pretrained_cfg(info.name)
    if published and published.num_classes < _LEAST_CLASSES:
        return {}, info.image_size
    own = find_own_weights(info.origin) if info.origin else None
    if own and _fetch(info.origin).name != info.name:
        raise UsageError(f"The weights of {info.origin} have changed since this run was planned.")
    network = _load(own) if own else _download(info.name, with_classifier=True)
    config = dict(network.pretrained_cfg) | (own.config if own else {})
    state = own.read() if own else network.state_dict()
    names = {key: f"{config.get('classifier')}.{key}" for key in ("weight", "bias")}
    found = {key: state[name] for key, name in names.items() if name in state}
    weight = found.get("weight")
    if weight is None or weight.dim() != 2 or len(weight) < _LEAST_CLASSES:
        found = {}
    save_tensors(path, found, {"size": config["input_size"][-1]})
    return found, config["input_size"][-1]


def _path(info: BackboneInfo) -> Path:
    return cache_dir() / "backbones" / f"{info.weights}.safetensors"


def _fetch(name: str) -> BackboneInfo:
    import timm

    own = find_own_weights(name)
    network = _load(own) if own else _download(name)
    config = dict(network.pretrained_cfg) | (own.config if own else {})
    weights = network.state_dict()
    hashed = checksum(weights)
    name = ".".join(filter(None, [config["architecture"], config.get("tag")]))
    if own:
        identity = [checksum(own.read()), config["mean"], config["std"]]
        name = f"{own.architecture}@{digest(identity)[:8]}"
    info = BackboneInfo(
        name=name,
        weights=hashed,
        image_size=config["input_size"][-1],
        fixed_size=config.get("fixed_input_size", False),
        has_stem=isinstance(network, timm.models.resnet.ResNet),
        mean=config["mean"],
        std=config["std"],
        origin=own.text if own else "",
    )
    save_tensors(_path(info), weights, {})
    return info


def _load(own: OwnWeights) -> Any:
    import timm

    if not timm.is_model(own.architecture):
        raise _unknown(own.architecture, timm.list_models())
    try:
        network = timm.create_model(own.architecture, num_classes=0)
    except RuntimeError:  # timm has the architecture, but not the tag after its dot
        raise _unknown(own.architecture, timm.list_pretrained()) from None
    own.load_into(network)
    return network


def _download(name: str, *, with_classifier: bool = False) -> Any:
    import timm

    valid = timm.list_pretrained()
    if name not in valid and not timm.is_model_pretrained(name):
        raise _unknown(name, [LENET.name, *valid])
    say(f"Getting the {'classifier' if with_classifier else 'weights'} of {name}.")
    try:
        return timm.create_model(name, pretrained=True, num_classes=None if with_classifier else 0)
    except Exception as error:
        raise UsageError(
            f"The weights of {name} could not be downloaded from huggingface.co "
            f"({type(error).__name__}). Check the connection, or give a file of its weights, as "
            f"in --backbone {name}:model.safetensors."
        ) from error


def _unknown(name: str, valid: list[str]) -> UsageError:
    suggestion = nearest(name, valid)
    return UsageError(
        f"Unknown backbone {name!r}. "
        + (f"Did you mean {suggestion!r}? " if suggestion else "")
        + "Use lenet, a model from timm.list_pretrained(), or ARCHITECTURE:FILE for your own "
        "weights."
    )
