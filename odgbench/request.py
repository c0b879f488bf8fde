"""What a command or a study asks to have run, before any name is looked up."""

from dataclasses import dataclass

DEFAULT_METHODS = ("erm", "sodgnet")
DEFAULT_DATASET = "toydigits"
DEFAULT_SEEDS = (0, 1, 2)
DEFAULT_BUDGET = "paper"

BUDGETS = ("paper", "cpu", "smoke")
PRECISIONS = ("auto", "fp32", "bf16")
SELECTIONS = ("last", "source_val", "oracle")
SCORES = ("native", "msp", "entropy", "maxlogit", "energy", "knn", "mahalanobis")
THRESHOLDS = ("native", "source95", "oracle")


@dataclass(frozen=True)
class Request:
    """The options of `odgbench run` that say what to run. Empty or None means not given."""

    methods: tuple[str, ...] = ()  # NAME, NAME:VARIANT or FILE.py:CLASS
    dataset: str | None = None  # a name or a folder
    sources: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    known: tuple[str, ...] | int = ()  # class names, or how many of the first classes
    unknown: tuple[str, ...] = ()
    seeds: tuple[int, ...] = ()
    budget: str | None = None
    backbone: str | None = None
    settings: tuple[str, ...] = ()  # [METHOD.]KEY=VALUE; a later one wins
    sweeps: tuple[str, ...] = ()  # [METHOD.]KEY=V1,V2
    select: str | None = None
    score: str | None = None
    threshold: str | None = None
    tsne: bool = False  # also store t-SNE coordinates
