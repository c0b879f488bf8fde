import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score

from odgbench.metrics import best_threshold, compute_metrics, decisions, source95_threshold
from odgbench.record import Predictions


def predictions(labels, best, scores):
    return Predictions(np.array(labels), np.array(best), np.array(scores, np.float32))


VECTOR = predictions(
    [0, 0, 0, 0, 1, 1, 2, 2, 2, 2, 2, 2],
    [0, 0, 0, 1, 1, 1, 0, 1, 0, 1, 0, 1],
    [0.9, 0.8, 0.7, 0.6, 0.85, 0.3, 0.6, 0.4, 0.2, 0.1, 0.05, 0.02],
)
CLASSES = 3
# Few distinct scores, so that ties are common.
_image = st.tuples(st.integers(0, CLASSES), st.integers(0, CLASSES - 1), st.integers(-4, 4))
cases = st.lists(_image, max_size=40).map(
    lambda images: predictions(*zip((0, 0, 1), (CLASSES, 1, 0), *images, strict=True))
)
thresholds = st.integers(-5, 5)


def test_the_protocols_vector():
    expected = {
        "acc_k": 62.5,
        "acc_u": 83.3333,
        "acc": 69.4444,
        "hs": 71.4286,
        "acc_sample": 75,
        "acc_k_sample": 66.6667,
        "hs_sample": 74.0741,
        "closed_acc": 87.5,
        "auroc": 93.0556,
        "oscr": 77.7778,
        "hs_oracle": 76.9231,
    }
    assert compute_metrics(VECTOR, 2, 0.5) == pytest.approx(expected, abs=1e-4)
    assert best_threshold(VECTOR, 2)[0] == pytest.approx(0.7)


@given(cases, thresholds)
def test_agreement_with_scikit_learn(images, threshold):
    ours, predicted = (
        compute_metrics(images, CLASSES, threshold),
        decisions(images, CLASSES, threshold),
    )
    known = images.labels < CLASSES
    present = np.unique(images.labels[known])
    theirs = {
        "acc_k": recall_score(images.labels, predicted, labels=present, average="macro"),
        "acc_u": recall_score(images.labels, predicted, labels=[CLASSES], average="macro"),
        "closed_acc": recall_score(images.labels, images.best, labels=present, average="macro"),
        "acc_sample": accuracy_score(images.labels, predicted),
        "acc_k_sample": accuracy_score(images.labels[known], predicted[known]),
        "auroc": roc_auc_score(known, images.scores),
    }
    assert {name: ours[name] / 100 for name in theirs} == pytest.approx(theirs)


@given(cases)
def test_oscr_and_the_oracle_match_brute_force(images):
    ours, known = compute_metrics(images, CLASSES, 0), images.labels < CLASSES
    wins = (np.sign(images.scores[known, None] - images.scores[~known]) + 1) / 2
    assert ours["oscr"] == pytest.approx(
        100 * (wins.T * (images.best == images.labels)[known]).mean()
    )
    every = [compute_metrics(images, CLASSES, threshold)["hs"] for threshold in range(-5, 6)]
    assert ours["hs_oracle"] == pytest.approx(max(every))
    threshold, hs = best_threshold(images, CLASSES)
    assert compute_metrics(images, CLASSES, threshold)["hs"] == pytest.approx(hs)


@given(cases, thresholds, st.randoms())
def test_image_order_and_score_scale_do_not_matter(images, threshold, random):
    order = random.sample(range(len(images.labels)), len(images.labels))
    moved = Predictions(images.labels[order], images.best[order], 4 * images.scores[order] + 1)
    expected = compute_metrics(images, CLASSES, threshold)
    assert compute_metrics(moved, CLASSES, 4 * threshold + 1) == pytest.approx(expected)


@pytest.mark.parametrize("label", [0, 2])
def test_both_kinds_of_image_are_needed(label):
    with pytest.raises(ValueError, match="both known and unknown"):
        compute_metrics(predictions([label] * 2, [0, 0], [1, 2]), 2, 0)


def test_source95_interpolates():
    assert source95_threshold(predictions([0] * 11, [0] * 11, range(11))) == pytest.approx(0.5)
