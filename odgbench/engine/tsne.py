"""Two-dimensional coordinates of a model's embeddings, for the t-SNE figure."""

from collections.abc import Iterable

import numpy as np
import torch

from odgbench.engine.evaluate import Scored
from odgbench.engine.method import Method
from odgbench.record import Projection

_MOST_POINTS = 2000
_MOST_SYNTHETIC = 300
_PERPLEXITY = 30


@torch.no_grad()
def project(method: Method, targets: Iterable[Scored]) -> Projection:
    from sklearn.manifold import TSNE

    scored = list(targets)
    features = torch.cat([each.outputs.features for each in scored]).cpu().numpy()
    labels = np.concatenate([each.target.labels for each in scored])
    generator = np.random.default_rng(0)
    real = generator.permutation(len(labels))[: _MOST_POINTS - _MOST_SYNTHETIC]
    features, labels = features[real], labels[real]
    if (synthetic := method.synthetic_unknowns()) is not None:
        chosen = generator.permutation(len(synthetic))[:_MOST_SYNTHETIC]
        features = np.concatenate([features, synthetic.cpu().numpy()[chosen]])
        labels = np.concatenate([labels, np.full(len(chosen), method.classes + 1)])
    perplexity = min(_PERPLEXITY, len(labels) - 1)
    points = TSNE(perplexity=perplexity, init="pca", random_state=0).fit_transform(features)
    return Projection(points.astype(np.float32), labels)
