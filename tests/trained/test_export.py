import json

import numpy as np
import onnxruntime
import pytest

import odgbench
from odgbench import UsageError
from odgbench.data.images import decode
from support.runs import KNOWN, quick_run

PLUGIN = """
import torch
from odgbench.methods.erm import ERM

class Odd(ERM):
    def score(self, outputs):
        return {}
"""


@pytest.mark.parametrize(
    ("options", "pretrained"),
    [
        ({"method": "openmax"}, False),
        ({"method": "sodgnet", "score": "mahalanobis"}, False),
        ({"method": "erm+cm", "score": "knn"}, False),
        ({"method": "rehearse"}, True),
    ],
    ids=str,
)
def test_onnxruntime_gives_predicts_answers(tree, tmp_path, cli, small_resnet, options, pretrained):
    quick_run(
        tree, set="image_size=32", backbone=small_resnet if pretrained else "lenet", **options
    )
    result = cli("export", "latest", "--output", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(result.stdout.strip())
    notes, answers = session.get_modelmeta().custom_metadata_map, odgbench.predict("latest", tree)
    classes = np.array(json.loads(notes["classes"]))
    assert (list(classes), float(notes["threshold"])) == ([*KNOWN, "unknown"], answers.threshold[0])
    pixels = np.stack([decode(path, int(notes["image_size"]))[1] for path in answers.path])
    images = pixels.transpose(0, 3, 1, 2) / np.float32(255)
    label, score, best = session.run(None, {"images": images})
    assert score == pytest.approx(answers.score.to_numpy(), rel=2e-3, abs=1e-4)
    assert list(classes[best]) == list(answers.best)
    assert (label == np.where(score < float(notes["threshold"]), len(KNOWN), best)).all()
    assert session.run(["score"], {"images": images[:1]})[0] == pytest.approx(score[:1], rel=1e-3)


@pytest.mark.parametrize(
    ("score", "message"),
    [
        ("outputs.logits.kthvalue(2).values", "cannot be expressed"),
        ("outputs.logits.amax(1) + torch.onnx.is_in_onnx_export()", "answers differ"),
    ],
)
def test_a_file_that_would_be_wrong_is_not_written(tree, tmp_path, score, message):
    (tmp_path / "odd.py").write_text(PLUGIN.format(score))
    quick_run(tree, method=f"{tmp_path / 'odd.py'}:Odd")
    with pytest.raises(UsageError, match=message):
        odgbench.export("odd", tmp_path / "model.onnx")
    assert not (tmp_path / "model.onnx").exists()


def test_another_kind_of_file_is_not_replaced(tree):
    quick_run(tree)
    with pytest.raises(UsageError, match="not replaced"):
        odgbench.export("erm", next(tree.glob("a/cat/*")))
