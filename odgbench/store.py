"""The results folder: a JSON record per run, with its per-image arrays beside it."""

import json
import re
import zipfile
import zlib
from dataclasses import dataclass, field, fields
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from odgbench.files import atomic, write_text
from odgbench.record import FORMAT_VERSION, Arrays, Predictions, Projection, Record
from odgbench.spec import RunSpec


class UnreadableResult(Exception):
    """A stored file that is damaged or too new. The message names it."""


class NewerFormat(UnreadableResult):
    pass


@dataclass
class Contents:
    done: list[Record] = field(default_factory=list)
    failed: list[Record] = field(default_factory=list)  # and not done since
    problems: list[str] = field(default_factory=list)  # one message per skipped file


class Store:
    """File names come from the run's key, so two folders merge by copying one over the other."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._found_at: dict[str, Path] = {}

    @classmethod
    def reference(cls) -> "Store":
        """The project's own results. An installed copy has their records but no arrays."""
        return cls(Path(str(files("odgbench.reference"))))

    def path(self, spec: RunSpec, suffix: str = ".json") -> Path:
        name = f"{_slug(spec.source.name)}-seed{spec.seed}-{spec.key}{suffix}"
        return self.root / "records" / _slug(spec.dataset) / _slug(spec.label) / name

    def find(self, spec: RunSpec) -> Record | None:
        """The finished record of a run, if any. Raises `UnreadableResult` for a damaged one."""
        path = self.path(spec)
        return read_record(path) if path.exists() else None

    def save(self, record: Record, arrays: Arrays) -> None:
        with atomic(self.path(record.spec, ".npz")) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, **_flatten(record.spec, arrays))
        # Written last: a run is finished when, and only when, its record exists.
        write_text(self.path(record.spec), record.model_dump_json(indent=1) + "\n")
        self.path(record.spec, ".failed.json").unlink(missing_ok=True)

    def save_failure(self, record: Record) -> None:
        write_text(self.path(record.spec, ".failed.json"), record.model_dump_json(indent=1) + "\n")

    def read_all(self) -> Contents:
        contents = Contents()
        by_key: dict[str, Record] = {}
        # At any depth, since people also merge results by dropping one folder into another.
        for path in sorted(self.root.rglob("*-seed*.json"), key=str):
            if path.name.startswith("."):
                continue
            try:
                record = read_record(path)
            except UnreadableResult as problem:
                contents.problems.append(str(problem))
                continue
            other = by_key.get(record.key)
            if other is None or _precedence(record) > _precedence(other):
                by_key[record.key] = record
                self._found_at[record.key] = path
        for record in by_key.values():
            (contents.done if record.status == "done" else contents.failed).append(record)
        return contents

    def arrays(self, record: Record) -> Arrays:
        path = (self._found_at.get(record.key) or self.path(record.spec)).with_suffix(".npz")
        try:
            with path.open("rb") as file, np.load(file) as stored:
                return _unflatten(record, stored)
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise UnreadableResult(f"{path} is missing or damaged ({error}).") from error


def read_record(path: Path) -> Record:
    try:
        text = path.read_bytes()
        try:
            record = Record.model_validate_json(text)
        except ValidationError:
            _check_version(path, json.loads(text)["format_version"])
            raise
        _check_version(path, record.format_version)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UnreadableResult(f"{path} is damaged: it is not a whole run record.") from error
    if record.status == "done" and set(record.targets) != {t.name for t in record.spec.targets}:
        raise UnreadableResult(f"{path} is damaged: it lacks the results of a target.")
    return record


def _check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise NewerFormat(f"{path} has the newer format {version}. Upgrade odgbench to read it.")


def _precedence(record: Record) -> tuple[bool, str]:
    return record.status == "done", record.finished_at


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9+_]+", "-", name.lower()).strip("-")[:48] or "x"


def _flatten(spec: RunSpec, arrays: Arrays) -> dict[str, Any]:
    parts: dict[str, Predictions | Projection] = {"tsne": arrays.tsne} if arrays.tsne else {}
    for index, target in enumerate(spec.targets):
        parts[f"target{index}"] = arrays.targets[target.name]
        parts[f"validation{index}"] = arrays.validation[target.name]
    return {
        f"{prefix}_{name}": values.astype(np.int16) if values.dtype.kind == "i" else values
        for prefix, part in parts.items()
        for name, values in vars(part).items()
    }


def _unflatten(record: Record, stored: Any) -> Arrays:
    def columns(prefix: str, kind: type[Predictions | Projection]) -> list[Any]:
        found = [stored[f"{prefix}_{column.name}"] for column in fields(kind)]
        return [each.astype(np.int64) if each.dtype.kind == "i" else each for each in found]

    def by_target(prefix: str) -> dict[str, Predictions]:
        return {
            target.name: Predictions(*columns(f"{prefix}{index}", Predictions))
            for index, target in enumerate(record.spec.targets)
        }

    tsne = Projection(*columns("tsne", Projection)) if record.has_tsne else None
    return Arrays(by_target("target"), by_target("validation"), tsne)
