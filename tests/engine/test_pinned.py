"""Stored results stand for new ones only while a version means one behaviour."""

import json
import os
from pathlib import Path

import pytest

from odgbench.registry import METHODS
from support.runs import quick_run, store_at

PINS = Path(__file__).with_name("pinned.json")
BUILT_IN = [name for name, entry in METHODS.entries().items() if entry.dist.name == "odgbench"]
EARLIER_DEFAULTS = ["osdap/bottleneck=0"]  # stored models are trained again with these
PRETRAINED_DEFAULTS = [  # which LeNet's recipe leaves out
    "erm+cm/zero_heads=true",
    "erm+cm/unknown_goal=no_class/unknown_distance_factor=0.1/unknown_travel=1",
]


@pytest.mark.parametrize("name", BUILT_IN + EARLIER_DEFAULTS + PRETRAINED_DEFAULTS)
def test_behaviour_changes_only_with_a_version(tree, name):
    method, *settings = name.split("/")
    (record,) = quick_run(tree, method=method, targets="b", set=["image_size=16", *settings])
    scores = store_at().arrays(record).targets["b"].scores
    found = [loss for _, loss in record.loss_curve] + [float(scores.mean()), float(scores.std())]
    spec, pins = record.spec, json.loads(PINS.read_text())
    version = f"engine {spec.engine_version}, {name} {spec.method_version}"
    if version not in pins and os.environ.get("ODGBENCH_PIN"):
        pins = {key: value for key, value in pins.items() if f", {name} " not in key}
        pins[version] = [float(f"{value:.5g}") for value in found]
        lines = [f" {json.dumps(key)}: {json.dumps(pins[key])}" for key in sorted(pins)]
        PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert version in pins, "pin the new version: ODGBENCH_PIN=1 pytest tests/engine/test_pinned.py"
    assert found == pytest.approx(pins[version], rel=5e-3, abs=1e-3), "raise the version"
