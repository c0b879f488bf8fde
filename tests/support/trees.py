"""Small generated folders of images."""

from pathlib import Path

import numpy as np
from PIL import Image


def make_tree(
    root,
    domains=("a", "b", "c"),
    classes=("cat", "dog", "fox", "owl"),
    per_class=8,
    size=32,
    seed=0,
):
    """Write <domain>/<class>/<n>.png. A class is a colour and a pattern; a domain, a tint."""
    root = Path(root)
    looks = [
        np.random.default_rng(label).uniform(0, 255, (4, 2, 3)) for label in range(len(classes))
    ]
    for place, domain in enumerate(domains):
        tint = np.random.default_rng([1, place]).uniform(0, 255, 3)
        for label, name in enumerate(classes):
            # Symmetric, so that a flip keeps the class.
            cells = np.concatenate([looks[label], looks[label][:, ::-1]], axis=1)
            steps = np.arange(size) * 4 // size
            pattern = 0.75 * cells[steps][:, steps] + 0.25 * tint
            folder = root / domain / name
            folder.mkdir(parents=True, exist_ok=True)
            for number in range(per_class[name] if isinstance(per_class, dict) else per_class):
                noise = np.random.default_rng([seed, place, label, number]).normal(
                    0, 20, pattern.shape
                )
                pixels = (pattern + noise).clip(0, 255).astype(np.uint8)
                Image.fromarray(pixels).save(folder / f"{number:03}.png")
    return root
