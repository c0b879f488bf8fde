"""Reading a study file."""

import re
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, StrictInt, ValidationError

from odgbench.errors import UsageError
from odgbench.metrics import METRICS
from odgbench.names import choose
from odgbench.request import BUDGETS, SCORES, SELECTIONS, THRESHOLDS, Request
from odgbench.spec import Frozen
from odgbench.studies.catalogue import COST, study_names

Names = tuple[str, ...]
_CHOICES = {"budget": BUDGETS, "select": SELECTIONS, "score": SCORES, "threshold": THRESHOLDS}


class Runs(Frozen):
    """Every method on every dataset, with the options of `odgbench run`."""

    methods: Annotated[Names, Field(min_length=1)]
    datasets: Annotated[Names, Field(min_length=1)]
    sources: Names = ()
    targets: Names = ()
    known: Names | StrictInt = ()
    unknown: Names = ()
    seeds: tuple[NonNegativeInt, ...] = ()
    budget: str | None = None
    backbone: str | None = None
    settings: Names = Field((), alias="set")
    sweeps: Names = Field((), alias="sweep")
    select: str | None = None
    score: str | None = None
    threshold: str | None = None
    tsne: bool = False

    def request(self, dataset: str) -> Request:
        return Request(dataset=dataset, **self.model_dump(exclude={"datasets"}))


class Study(Frozen):
    name: str  # as `--study` takes it
    title: str
    note: str = ""
    metrics: Names = ("acc", "hs")
    diagnostics: Names = ()  # further columns, from what its methods record
    layout: Literal["scores", "ranking", "margins", "known-classes"] = "scores"
    published: bool = True  # show published figures beside ours
    any_dataset: bool = False  # its table also shows the other datasets that have runs
    any_method: bool = False  # and the other methods, however they were run
    fixed_methods: bool = False  # `--method` may narrow it but not replace its methods
    runs: Annotated[tuple[Runs, ...], Field(min_length=1)]


def load_study(name_or_file: str) -> Study:
    if not name_or_file.lower().endswith(".toml"):
        name = choose(name_or_file, study_names(), "study")
        return _parse(name, _built_in(name), Path())
    path = Path(name_or_file).expanduser()
    try:
        return _parse(name_or_file, tomllib.loads(path.read_text("utf-8-sig")), path.parent)
    except (OSError, ValueError, UsageError) as error:
        cause = str(error).removesuffix(".")
        raise UsageError(f"The study {name_or_file} cannot be read. {cause}.") from error


def _built_in(name: str) -> dict[str, Any]:
    content = tomllib.loads(files("odgbench.studies").joinpath(f"{name}.toml").read_text("utf-8"))
    return _built_in(content.pop("like")) | content if "like" in content else content


def _parse(name: str, content: dict[str, Any], folder: Path) -> Study:
    """Run options at the top level hold for every `[[runs]]` table."""
    run_keys = [field.alias or key for key, field in Runs.model_fields.items()]
    study_keys = [key for key in Study.model_fields if key != "name"]
    content = {choose(key, [*run_keys, *study_keys], "key"): v for key, v in content.items()}
    shared = {key: content.pop(key) for key in run_keys if key in content}
    groups = content.pop("runs", [{}])
    if not isinstance(groups, list) or not all(isinstance(group, dict) for group in groups):
        raise UsageError("Write each group of runs under a [[runs]] heading.")
    runs = [shared | {choose(k, run_keys, "key"): v for k, v in each.items()} for each in groups]
    try:
        study = Study(**{"name": name, "title": Path(name).stem, **content, "runs": runs})
    except ValidationError as error:
        first = error.errors()[0]
        key = first["loc"][2] if len(first["loc"]) > 2 else first["loc"][0]  # runs, index, key
        advice = first["msg"].replace("a valid tuple", 'a list, as in ["a", "b"]')
        raise UsageError(f"Check {key!r}: {advice.replace('Tuple', 'The list')}") from error
    metrics = tuple(choose(metric, [*METRICS, COST], "metric") for metric in study.metrics)
    if not metrics + study.diagnostics:
        raise UsageError("Check 'metrics': name at least one.")
    resolved = tuple(_resolve(each, folder) for each in study.runs)
    return study.model_copy(update={"metrics": metrics, "runs": resolved})


def _resolve(runs: Runs, folder: Path) -> Runs:
    """Spell its choices the usual way, and read its paths from the study's own folder."""

    def beside(path: str) -> str:
        return path if folder == Path() else str(folder / Path(path).expanduser())

    def located(name: str) -> str:
        return beside(name) if ".py:" in name or "/" in name else name

    update: dict[str, object] = {
        key: choose(value, valid, key)
        for key, valid in _CHOICES.items()
        if (value := getattr(runs, key)) is not None
    }
    update["methods"] = tuple(map(located, runs.methods))
    update["datasets"] = tuple(map(located, runs.datasets))
    if runs.backbone:
        weights = re.fullmatch(r"(\w{2}[^:]*:)(.+)", runs.backbone)  # one letter is a drive
        update["backbone"] = weights[1] + beside(weights[2]) if weights else located(runs.backbone)
    return runs.model_copy(update=update)
