"""A user's own backbone weights: ARCHITECTURE:FILE, or a model as timm saves one for its hub."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from odgbench.errors import UsageError

_HUB_FILES = ("model.safetensors", "pytorch_model.bin")
_WRAPPERS = ("state_dict", "model_state_dict", "model")


@dataclass(frozen=True)
class OwnWeights:
    architecture: str
    file: Path
    text: str  # as `--backbone` takes it from any folder
    config: dict[str, Any] = field(default_factory=dict)  # input size and normalisation

    def stamp(self) -> list[object]:
        status = self.file.stat()
        return [self.text, self.config, status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    def load_into(self, network: Any) -> None:
        """Every weight must fit, bar the classifier's: a part left random would go unnoticed."""
        heads = network.pretrained_cfg.get("classifier") or ()
        prefixes = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
        given = {name: each for name, each in self.read().items() if not name.startswith(prefixes)}
        wanted = network.state_dict()
        needed = [name for name in wanted if not name.endswith("num_batches_tracked")]
        faults = [f"it lacks {name}" for name in needed if name not in given]
        for name, tensor in given.items():
            if name not in wanted:
                faults.append(f"it has an extra {name}")
            elif tensor.shape != wanted[name].shape:
                faults.append(f"its {name} has another shape")
        if faults:
            others = f", and {len(faults) - 1} more weights differ" if faults[1:] else ""
            raise UsageError(
                f"{self.file} does not hold timm's {self.architecture}: {faults[0]}{others}."
            )
        network.load_state_dict(wanted | given)

    def read(self) -> dict[str, Tensor]:
        try:
            is_safetensors = self.file.suffix.lower() == ".safetensors"
            stored: Any = (
                load_file(self.file)
                if is_safetensors
                else torch.load(self.file, "cpu", weights_only=True)
            )
            stored = next((stored[key] for key in _WRAPPERS if key in stored), stored)
            return {
                name.removeprefix("_orig_mod.").removeprefix("module."): tensor.detach()
                for name, tensor in stored.items()
            }
        except Exception as error:  # the readers raise many kinds
            raise UsageError(
                f"{self.file} is damaged, or is not a plain state dict. Pickled objects are never "
                "loaded: save it with torch.save(model.state_dict(), FILE) or as safetensors."
            ) from error


def find_own_weights(text: str) -> OwnWeights | None:
    """None for the name of a published model."""
    architecture, colon, rest = text.partition(":")
    if colon and len(architecture) > 1:  # one letter is a Windows drive
        file = Path(rest).expanduser().absolute()
        if not file.is_file():
            raise UsageError(f"There is no file {file}. Write --backbone ARCHITECTURE:FILE.")
        return OwnWeights(architecture, file, f"{architecture}:{file}")
    path = Path(text).expanduser().absolute()
    # A bare word is timm's model even if a folder has that name; ./NAME is the folder.
    return _from_hub_layout(path) if path.name != text or path.is_file() else None


def _from_hub_layout(path: Path) -> OwnWeights:
    if not path.exists():
        raise UsageError(f"There is no file or folder {path}. Check --backbone.")
    files = [path / name for name in _HUB_FILES] if path.is_dir() else [path]
    try:
        file = next(filter(Path.is_file, files))
        config = json.loads(file.with_name("config.json").read_bytes())
        stated = config.get("pretrained_cfg", config)
        inputs = {key: stated[key] for key in ("input_size", "mean", "std") if key in stated}
        return OwnWeights(config["architecture"], file, str(path), inputs)
    except (StopIteration, OSError, ValueError, KeyError, AttributeError):
        example = path / _HUB_FILES[0] if path.is_dir() else path
        raise UsageError(
            f"{path} does not come with timm's config.json and weights, so name the architecture "
            f"and the file, as in --backbone resnet18:{example}."
        ) from None
