"""Made-up run records, for testing tables and figures. Their scores mean nothing."""

import numpy as np

from odgbench.metrics import METRICS, compute_metrics
from odgbench.record import Arrays, Origin, Predictions, Projection, Record, TargetResult
from odgbench.spec import DomainSpec, RunSpec, digest

PACS = ("art_painting", "cartoon", "photo", "sketch")
# Sources, domains, and the numbers of known and unknown classes.
DATASETS = {
    "office31": (("amazon",), ("amazon", "dslr", "webcam"), 10, 11),
    "digits": (("mnist",), ("mnist", "svhn", "usps", "mnist_m", "syn"), 5, 5),
    "pacs": (PACS, PACS, 4, 3),
}
OTHER = (("studio",), ("studio", "street", "sketch"), 3, 2)
DIAGNOSTICS = ("cos_dist_mu", "cos_dist_sigma", "cos_dist_open", "cos_dist_open_all_pairs")
ENVIRONMENT = {"hardware": "Test CPU", "device": "cpu", "threads": "2", "torch": "2.4"}


def fake_spec(
    label="erm", dataset="office31", source=None, targets=None, copy="", notes=(), **fields
):
    sources, domains, known, unknown = DATASETS.get(dataset, OTHER)
    source = source or sources[0]
    standard_targets = tuple(name for name in domains if name != source)
    method, _, variant = label.partition(":")

    def domain(name, role):
        return DomainSpec(name=name, fingerprint=name + role + copy, images=99, notes=notes)

    defaults = {
        "engine_version": 1,
        "method": method,
        "variant": variant,
        "method_version": "1",
        "trainer": f"{method}@1",
        "uses_target": method == "osdap",
        "budget": "cpu",
        "settings": {"lr": 0.001, "steps": 300} | fields.get("changed", {}),
        "fit_settings": {},
        "changed": {},
        "tuning_trials": 0,
        "backbone": "lenet" if dataset == "digits" else "resnet18.tv_in1k",
        "backbone_weights": "",
        "precision": "fp32",
        "dataset": dataset,
        "known": tuple(f"class{index:02}" for index in range(known)),
        "unknown": tuple(f"other{index:02}" for index in range(unknown)),
        "standard_split": True,
        "standard_sources": sources,
        "standard_targets": standard_targets,
        "source": domain(source, "/known"),
        "targets": tuple(domain(name, "/all") for name in targets or standard_targets),
        "seed": 0,
        "select": "last",
        "score": "native",
        "threshold": "native",
    }
    return RunSpec(**defaults | fields)


def fake_record(*args, value=50.0, swept=(), error="", **fields):
    """A run whose every metric is `value`, or a list of values by target."""
    spec = fake_spec(*args, **fields)
    values = np.broadcast_to(value, len(spec.targets)).tolist()
    by_target = [dict.fromkeys(METRICS, each) for each in values]
    return _record(spec, by_target, by_target[0], swept=swept, error=error)


def fake_seeds(*args, values=(49.0, 50.0, 51.0), **fields):
    return [fake_record(*args, seed=seed, value=each, **fields) for seed, each in enumerate(values)]


def fake_run(*args, skill=1.0, images=200, tsne=False, noise=None, **fields):
    """A record with the arrays that its metrics come from. More skill scores higher."""
    spec = fake_spec(*args, **fields)
    classes = len(spec.known)
    random = np.random.default_rng(int(digest(noise or spec.key), 16))
    labels = np.minimum(np.arange(images) % (2 * classes), classes)

    def predict():
        right = (random.random(images) < 1 - 0.4 / (1 + skill)) & (labels < classes)
        best = np.where(right, labels, random.integers(classes, size=images))
        scores = random.normal(np.where(labels < classes, skill, -skill) / 2)
        return Predictions(labels, best, scores.astype(np.float32))

    def score(predictions):
        metrics = compute_metrics(predictions, classes, 0.0)
        return metrics | {"hs_source95": compute_metrics(predictions, classes, 0.5)["hs"]}

    targets = {target.name: predict() for target in spec.targets}
    kinds = np.arange(images) % (classes + 2)
    points = random.normal(size=(classes + 2, 2))[kinds] * 8 + random.normal(size=(images, 2))
    projection = Projection(points.astype(np.float32), kinds) if tsne else None
    by_target = [score(each) for each in targets.values()]
    record = _record(spec, by_target, by_target[0], has_tsne=tsne)
    return record, Arrays(targets, targets, projection)


def store_records(store, records):
    """Write records without arrays, as an installed copy has them."""
    for record in records:
        path = store.path(record.spec, ".failed.json" if record.error else ".json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(record.model_dump_json(indent=1), encoding="utf-8")


def _record(spec, by_target, pooled, swept=(), error="", has_tsne=False):
    results = {
        target.name: TargetResult(metrics=metrics, threshold=0.0, step=300)
        for target, metrics in zip(spec.targets, by_target, strict=True)
    }
    return Record(
        key=spec.key,
        status="failed" if error else "done",
        error=error,
        spec=spec,
        origin=Origin(method=spec.label, dataset=spec.dataset, backbone=spec.backbone, swept=swept),
        targets={} if error else results,
        pooled={} if error else pooled,
        diagnostics=dict.fromkeys(DIAGNOSTICS, 0.5) if spec.method == "sodgnet" else {},
        loss_curve=tuple((step, (90 + spec.seed * 9) / step) for step in range(10, 301, 10)),
        train_seconds=20.0 * len(spec.label),
        has_tsne=has_tsne,
        finished_at="2025-01-01T00:00:00Z",
        environment=ENVIRONMENT,
    )
