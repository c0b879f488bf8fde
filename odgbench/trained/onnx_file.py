"""Writing a restored model as ONNX, and checking the file against it."""

import io
import json
import logging
import warnings
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from odgbench.errors import UsageError
from odgbench.files import atomic
from odgbench.trained.labelling import unknown_label
from odgbench.trained.restoring import Model
from odgbench.version import __version__

_PROBES = 5  # not the batch size that the graph is traced with
_TOLERANCE = 2e-3


class _Decision(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.method, self._score, self._threshold = model.method, model.score, model.threshold

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.method(images)
        best, score = self.method.classify(outputs), self._score(outputs).float()
        return best.masked_fill(score.double() < self._threshold, self.method.classes), score, best


def require_onnx() -> None:
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise UsageError("Export needs the onnx extra. Install it: pip install 'odgbench[onnx]'")


def write_onnx(model: Model, path: Path) -> None:
    """`model` must be in float32 on the CPU. Nothing is written unless onnxruntime agrees."""
    spec, decision = model.record.spec, _Decision(model).eval().requires_grad_(False)
    clouds = torch.rand(_PROBES, 3, 7, 7, generator=torch.Generator().manual_seed(0))
    probes = interpolate(clouds, model.image_size, mode="bilinear")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            program = torch.onnx.export(
                decision,
                (probes[:2],),
                input_names=["images"],
                output_names=["label", "score", "best"],
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
                dynamo=True,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UsageError(f"{spec.label} cannot be expressed in ONNX: {cause}") from error
    assert program
    program.model.metadata_props.update(
        classes=json.dumps([*spec.known, unknown_label(spec.known)]),
        threshold=repr(model.threshold),
        image_size=str(model.image_size),
        run=model.record.key,
        method=spec.label,
        odgbench=__version__,
    )
    content = program.model_proto.SerializeToString()
    _check(content, decision, probes)
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def _check(content: bytes, decision: _Decision, probes: Tensor) -> None:
    import onnxruntime

    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        _, scores, best = session.run(None, {"images": probes.numpy()})
    except Exception as error:  # its errors share no base class
        raise UsageError(f"onnxruntime cannot run this model: {error}") from error
    _, our_scores, our_best = (each.numpy() for each in decision(probes))
    if not np.allclose(scores, our_scores, _TOLERANCE, _TOLERANCE) or (best != our_best).any():
        raise UsageError(
            "onnxruntime's answers differ from the model's (scores by up to "
            f"{np.abs(scores - our_scores).max():.2g}), so no file was written."
        )
