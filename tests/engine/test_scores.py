import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import entropy
from sklearn.covariance import ShrunkCovariance
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

import odgbench
from odgbench import Outputs
from odgbench.engine import execute, scores
from odgbench.request import SCORES
from support.runs import build, quick_options, quick_run, store_at

GENERATOR = np.random.default_rng(0)
TRAIN, TEST = GENERATOR.normal(size=(30, 40)), GENERATOR.normal(size=(7, 40))
LABELS = np.arange(30) % 3


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("msp", lambda z: np.log(softmax(z, 1).max(1))),
        ("entropy", lambda z: -entropy(softmax(z, 1), axis=1)),
        ("maxlogit", lambda z: z.max(1)),
        ("energy", lambda z: logsumexp(z, 1)),
    ],
)
@pytest.mark.parametrize("scale", [1, 100])
def test_logit_scores_ignore_the_unknown_logit(tree, name, reference, scale):
    logits = scale * TEST[:, :4]
    score = scores.fit_score(name, build(tree, "onering"))
    found = score(Outputs(torch.empty(0), torch.from_numpy(logits)))
    assert found.numpy() == pytest.approx(reference(logits[:, :3]))


def test_msp_tells_confident_images_apart():
    scored = scores.log_top_probability(torch.tensor([[20.0, 0], [30, 0], [50, 0]]).double())
    assert (scored.float().diff() > 0).all()


@pytest.mark.parametrize("count", [3, 30])
def test_knn(count):
    search = NearestNeighbors(n_neighbors=min(5, count)).fit(normalize(TRAIN[:count]))
    score = scores.knn(torch.from_numpy(TRAIN[:count]), torch.from_numpy(LABELS[:count]))
    expected = -search.kneighbors(normalize(TEST))[0][:, -1]
    assert score(torch.from_numpy(TEST)).numpy() == pytest.approx(expected)


def test_mahalanobis_with_fewer_images_than_dimensions():
    means = np.stack([TRAIN[label == LABELS].mean(0) for label in range(3)])
    precision = ShrunkCovariance(shrinkage=0.1).fit(TRAIN - means[LABELS]).precision_
    expected = -(cdist(TEST, means, "mahalanobis", VI=precision) ** 2).min(1)
    score = scores.mahalanobis(torch.from_numpy(TRAIN), torch.from_numpy(LABELS))
    assert score(torch.from_numpy(TEST)).numpy() == pytest.approx(expected)


def test_scores_thresholds_targets_and_openmax_reuse_the_model(tree, monkeypatch):
    (native,) = quick_run(tree, targets="b")
    monkeypatch.setattr(execute, "train", lambda *arguments: pytest.fail("trained again"))
    for score in SCORES[1:]:
        quick_run(tree, targets="b", score=score)
    quick_run(tree, targets="b", threshold="oracle")
    quick_run(tree, method="openmax", set="tail=3")
    store = store_at()
    records = [record for record in store.read_all().done if record.spec.method == "erm"]
    assert len(records) == len(SCORES) + 1
    for record in records:
        result, arrays = record.targets["b"], store.arrays(record)
        assert (arrays.targets["b"].best == store.arrays(native).targets["b"].best).all()
        if record.spec.threshold == "source95":
            assert result.threshold == pytest.approx(
                np.percentile(arrays.validation["b"].scores, 5)
            )
            assert result.metrics["hs"] == result.metrics["hs_source95"]
        if record.spec.threshold == "oracle":
            assert result.metrics["hs"] == pytest.approx(result.metrics["hs_oracle"])
            assert record.spec.sees_targets


def test_selections_choose_among_the_checkpoints_of_one_training(tree):
    settings = ["steps=10", "lr=1e-3"]
    # Steps draw by their number alone, so a shorter run is a checkpoint of a longer one.
    odgbench.run(**quick_options(tree, set="lr=1e-3", sweep={"steps": range(1, 11)}))
    by_step = {record.spec.settings["steps"]: record for record in store_at().read_all().done}
    merits = {
        "source_val": lambda step: by_step[step].diagnostics["validation_closed_acc"],
        "oracle": lambda step: sum(t.metrics["hs"] for t in by_step[step].targets.values()),
    }
    for select, merit in merits.items():
        records = quick_run(tree, set=settings, select=select)
        (record,) = [each for each in records if each.spec.select == select]
        best = max(range(10, 0, -1), key=merit)
        assert len({merit(step) for step in by_step}) > 1
        assert record.targets == by_step[best].targets
        assert record.spec.sees_targets == (select == "oracle")
