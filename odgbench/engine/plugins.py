"""Finding a method's class by its registered name or its file, and telling its versions apart."""

import hashlib
import inspect
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from odgbench.engine.method import Method
from odgbench.errors import UsageError
from odgbench.names import choose, fold
from odgbench.registry import METHODS
from odgbench.spec import digest

ALIASES = {"crossmatch": "erm+cm"}


@dataclass(frozen=True)
class MethodRef:
    """A method, in a form that another process can load."""

    name: str
    variant: str = ""
    file: Path | None = None
    # Workers run the text that was planned, even if the file is edited while a sweep goes on.
    code: bytes = b""

    def load(self) -> type[Method]:
        if self.file:
            found = getattr(_module(self.file, self.code), self.name)
        else:
            found = METHODS.load(self.name)[1]
        if not _is_method(found):
            raise UsageError(f"{self.name} is not a method: it must subclass odgbench.Method.")
        return found  # type: ignore[no-any-return]

    def trainer(self) -> "MethodRef":
        """The method that trains the weights which this one uses."""
        reused = self.load().reuses
        return find_method(reused) if reused else self

    def version(self) -> str:
        """Built-in code declares its version. Any other is known by its text."""
        lineage = [each for each in reversed(self.load().__mro__) if issubclass(each, Method)]
        own = [each for each in lineage if each.__module__.startswith("odgbench.")]
        declared = ".".join(str(vars(each).get("version", 1)) for each in own[1:] or own)
        homes = [sys.modules[each.__module__] for each in lineage if each not in own]
        texts = sorted(map(_text_hash, _with_their_helpers(homes)))
        return f"{declared}+{digest([texts, self.load().version])[:8]}" if texts else declared


def find_method(text: str) -> MethodRef:
    """Look up NAME, NAME:VARIANT, FILE.py:CLASS or FILE.py:CLASS:VARIANT."""
    stem, is_file, rest = text.rpartition(".py")
    if is_file and rest[:1] in ("", ":"):
        name, _, variant = rest[1:].partition(":")
        ref = _from_file(Path(f"{stem}.py").expanduser(), name)
    else:
        name, _, variant = text.partition(":")
        ref = MethodRef(choose(ALIASES.get(fold(name), name), METHODS.names(), "method"))
    variant = choose(variant or "full", ["full", *ref.load().variants], f"{ref.name} variant")
    return MethodRef(ref.name, "" if variant == "full" else variant, ref.file, ref.code)


def _from_file(file: Path, name: str) -> MethodRef:
    if not file.is_file():
        raise UsageError(f"There is no file {file}. Give a method as path/to/file.py:ClassName.")
    code = file.read_bytes()
    module = _module(file.absolute(), code)
    defined = [
        key
        for key, value in vars(module).items()
        if _is_method(value) and value.__module__ == module.__name__
    ]
    if name not in defined:
        name = choose(name, defined, f"odgbench.Method subclass in {file}:")
    if fold(name) in map(fold, METHODS.names()):
        raise UsageError(
            f"The class {name} in {file} has the name of a registered method, so tables could "
            "not tell them apart. Rename the class."
        )
    return MethodRef(name, file=file.absolute(), code=code)


def _module(file: Path, code: bytes) -> ModuleType:
    text_hash = _hash(code)
    name = f"odgbench_plugin_{digest([str(file), text_hash])}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(__file__=str(file), __text_hash__=text_hash)
        try:
            exec(compile(code, file, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise UsageError(
                f"{file} cannot be imported: {type(error).__name__}: {error}"
            ) from error
    return sys.modules[name]


def _is_method(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Method)


def _with_their_helpers(homes: list[ModuleType]) -> set[ModuleType]:
    """The modules, and those of the same package or folder that they take anything from."""

    def is_helper(module: ModuleType, user: ModuleType) -> bool:
        file = getattr(module, "__file__", None) or ""
        same_package = module.__name__.partition(".")[0] == user.__name__.partition(".")[0]
        same_folder = Path(file).parent == Path(user.__file__ or "").parent
        return file.endswith(".py") and (same_package or same_folder)

    found = list(homes)
    for user in found:
        for value in list(vars(user).values()):
            module = inspect.getmodule(value)
            if module and module not in found and is_helper(module, user):
                found.append(module)
    return set(found)


def _text_hash(module: ModuleType) -> str:
    # Kept on the module, so that it describes the code that runs and not a later edit.
    if "__text_hash__" not in vars(module):
        vars(module)["__text_hash__"] = _hash(Path(module.__file__ or "").read_bytes())
    return str(module.__text_hash__)


def _hash(code: bytes) -> str:
    return hashlib.sha256(code.replace(b"\r\n", b"\n")).hexdigest()
