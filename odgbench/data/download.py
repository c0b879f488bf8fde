"""Getting hold of the domains that are not on disk yet."""

import shutil
from pathlib import Path

from odgbench.data.dataset import Dataset, Domain, Download
from odgbench.data.locate import Copy, locate, search_places, unpacked_name
from odgbench.data.waiting import locked
from odgbench.errors import UsageError
from odgbench.files import PARTIAL_SUFFIX
from odgbench.messages import say
from odgbench.paths import cache_dir
from odgbench.spec import digest


class DataMissing(UsageError):
    """Data would have to be fetched, which was not allowed. The message says what."""


def obtain(dataset: Dataset, data: Path, names: list[str], *, download: bool) -> dict[str, Copy]:
    """The copies of the named domains, fetching those that are missing."""
    copies = locate(dataset, data, names)
    missing = [dataset.part(name) for name in names if name not in copies]
    if not missing:
        return copies
    if not all(domain.downloads for domain in missing):
        raise UsageError(_advice(dataset, data, missing, names))
    if not download:
        raise DataMissing(describe_missing(dataset, data, missing))
    say(describe_missing(dataset, data, missing))
    with locked(
        cache_dir() / "images" / f"{_key(dataset, data)}.lock", f"fetching {dataset.title}"
    ):
        failures = _fetch_domains(dataset, data, missing)
    copies = locate(dataset, data, names)
    if missing := [domain for domain in missing if domain.name not in copies]:
        causes = "".join(f"\n  {failure}" for failure in failures)
        advice = _advice(dataset, data, missing, names)
        raise UsageError(f"Could not fetch {dataset.title}:{causes}\n{advice}")
    return copies


def describe_missing(dataset: Dataset, data: Path, missing: list[Domain]) -> str:
    files = {f.name: f for domain in missing for files in domain.downloads[:1] for f in files}
    listed = ", ".join(f"{name} ({_size(file)})" for name, file in files.items())
    lacking = f"{dataset.title} lacks {_names(missing)} under {data}."
    return f"{lacking} To fetch: {listed}. Terms: {dataset.terms}" if files else lacking


def _size(file: Download) -> str:
    return f"about {file.megabytes:,g} MB" if file.megabytes else "size unknown"


def _names(domains: list[Domain]) -> str:
    return ", ".join(domain.name for domain in domains)


def _advice(dataset: Dataset, data: Path, missing: list[Domain], names: list[str]) -> str:
    """`names` are all the domains that were asked for, a source first."""
    places = []
    for domain in missing:
        files = [file.name for files in domain.downloads[:1] for file in files]
        files = files or [name for stored in domain.formats[:1] for name in stored.files]
        what = " and ".join(files) or f"{domain.name}/<class>/<image>"
        places.append(f"{what} in {data / _home(dataset, domain)}")
    advice = (
        f"{dataset.title} lacks {_names(missing)}. Put {'; '.join(dict.fromkeys(places))}; "
        "or point --data at a copy that you have."
    )
    present = [name for name in names if dataset.part(name) not in missing]
    if len(present) > 1:
        has_its_source = dataset.sources != dataset.domains and present[0] == names[0]
        targets = present[1:] if has_its_source else present
        advice += f" To go without, use --targets {','.join(targets)}"
        advice += f" and a --source among {', '.join(present)}." if targets is present else "."
    return advice


def _home(dataset: Dataset, domain: Domain) -> Path:
    """Where a domain's downloads go, within the data folder."""
    return Path(dataset.name, "" if domain.class_folders else domain.name)


def _key(dataset: Dataset, data: Path) -> str:
    # With the cache, which holds the lock: whoever shares a staging folder must share that too.
    return digest([dataset.name, str(data.resolve()), str(cache_dir())])


def _fetch_domains(dataset: Dataset, data: Path, domains: list[Domain]) -> list[str]:
    """Try each domain's alternatives until one gives it. Returns the causes of failures."""
    from odgbench.data.transfer import TransferFailed

    failures, tried = [], set()
    for domain in domains:
        # Stable, so it only moves forward the archives that are already at hand.
        for files in sorted(domain.downloads, key=lambda f: not _at_hand(dataset, data, f[0])):
            if locate(dataset, data, [domain.name]):
                break
            if files[0].name not in tried:
                tried.add(files[0].name)
                try:
                    _install(dataset, data, domain, files)
                except TransferFailed as failure:
                    failures.append(str(failure))
    return failures


def _at_hand(dataset: Dataset, data: Path, file: Download) -> Path | None:
    """An archive that the user fetched."""
    paths = (place / file.name for place in search_places(dataset, data) if unpacked_name(file))
    return next((path for path in paths if path.is_file()), None)


def _install(dataset: Dataset, data: Path, domain: Domain, files: tuple[Download, ...]) -> None:
    """Fetch and unpack out of sight, and move the result in only once it proves readable."""
    from odgbench.data.transfer import TransferFailed

    home = data / _home(dataset, domain)
    for unpacked in filter(None, map(unpacked_name, files)):
        if (home / unpacked).exists():
            raise TransferFailed(f"{home / unpacked} is incomplete; remove it to fetch it again")
    staging = data / f".{_key(dataset, data)}{PARTIAL_SUFFIX}"
    shutil.rmtree(staging, ignore_errors=True)  # left by a process that was killed
    staged = staging / _home(dataset, domain)
    try:
        staged.mkdir(parents=True)
    except OSError as error:
        raise TransferFailed(f"{data} cannot be written to ({error.strerror})") from error
    try:
        for file in files:
            _stage(file, staged, _at_hand(dataset, data, file))
        copy = locate(dataset, staging, [domain.name]).get(domain.name)
        try:
            whole = copy and copy.read()
        except UsageError:
            whole = None
        if not whole:
            raise TransferFailed(f"{files[0].name}: it is damaged, or does not hold {domain.name}")
        home.mkdir(parents=True, exist_ok=True)
        for path in list(staged.iterdir()):
            if not (home / path.name).exists():
                path.rename(home / path.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _stage(file: Download, folder: Path, at_hand: Path | None) -> None:
    from odgbench.data.archives import BadArchive, unpack
    from odgbench.data.transfer import TransferFailed, fetch, matches_checksum

    path = at_hand or folder / file.name
    if not at_hand:
        fetch(file, path)
    elif not matches_checksum(file, path):
        say(f"{path} does not have the published checksum. Using it, since you put it there.")
    if unpacked := unpacked_name(file):
        say(f"Unpacking {file.name}")
        try:
            unpack(path, folder / unpacked)
        except BadArchive as error:
            raise TransferFailed(f"{at_hand or file.name}: {error}") from error
        if not at_hand:
            path.unlink()
