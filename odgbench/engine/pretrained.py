"""Fetching timm's weights once. Later commands need neither the network nor timm to plan."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from odgbench.engine.tensorfile import checksum, load_tensors, save_tensors
from odgbench.errors import UsageError
from odgbench.files import write_text
from odgbench.messages import say
from odgbench.names import fold, nearest
from odgbench.paths import cache_dir
from odgbench.spec import Frozen, digest

_PROTOCOL_SIZES = {"resnet18": 128}


class BackboneInfo(Frozen):
    name: str
    weights: str = ""  # a hash; empty when trained from scratch
    image_size: int
    fixed_size: bool = False  # the network is built for one input size
    has_stem: bool  # it can be run in two halves, with feature maps between them
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)


LENET = BackboneInfo(name="lenet", image_size=28, has_stem=True)


def find_backbone(name: str) -> BackboneInfo:
    if fold(name) == LENET.name:
        return LENET
    index = cache_dir() / "backbones" / f"{digest(name)}.json"
    with suppress(OSError, ValidationError):
        return BackboneInfo.model_validate_json(index.read_bytes())
    info = _fetch(name)
    write_text(index, info.model_dump_json())
    return info


def weights_file(info: BackboneInfo) -> Path:
    """The checked file of a pretrained backbone's weights, fetched again if it is not whole."""
    if load_tensors(_path(info)) is None and _fetch(info.name).weights != info.weights:
        raise UsageError(
            f"The published weights of {info.name} have changed. "
            "Run `odgbench cache --clear` to use the new ones."
        )
    return _path(info)


def _path(info: BackboneInfo) -> Path:
    return cache_dir() / "backbones" / f"{info.weights}.safetensors"


def _fetch(name: str) -> BackboneInfo:
    import timm

    valid = timm.list_pretrained()
    if name not in valid and not timm.is_model_pretrained(name):
        suggestion = nearest(name, [LENET.name, *valid])
        raise UsageError(
            f"Unknown backbone {name!r}. "
            + (f"Did you mean {suggestion!r}? " if suggestion else "")
            + "Use lenet, or a pretrained model from timm.list_pretrained()."
        )
    say(f"Getting the weights of {name}.")
    try:
        network = timm.create_model(name, pretrained=True, num_classes=0)
    except Exception as error:
        raise UsageError(
            f"The weights of {name} could not be downloaded from huggingface.co "
            f"({type(error).__name__}). Check the connection, or run this once on a machine that "
            f"has one and copy its cache folder to {cache_dir()}."
        ) from error
    config = dict(vars(network)["pretrained_cfg"])
    weights = network.state_dict()
    info = BackboneInfo(
        name=".".join(filter(None, [config["architecture"], config.get("tag")])),
        weights=checksum(weights),
        image_size=_PROTOCOL_SIZES.get(config["architecture"], config["input_size"][-1]),
        fixed_size=config.get("fixed_input_size", False),
        has_stem=isinstance(network, timm.models.resnet.ResNet),
        mean=config["mean"],
        std=config["std"],
    )
    save_tensors(_path(info), weights, {})
    return info
