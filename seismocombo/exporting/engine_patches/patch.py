"""The description of one patch to OpenQuake, and how it is applied."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import wraps
from pkgutil import resolve_name
from typing import Any

from seismocombo.core.errors import InputError

# Takes the engine's original object, and returns its replacement.
ReplacementFactory = Callable[[Any], Any]


class Scope(Enum):
    """The circumstances in which a patch is applied. Unless stated, it lasts until the process ends."""

    # Only while `import_hazardlib` runs.
    HAZARDLIB_IMPORT = auto()
    # A process in an environment where `seismocombo register` installed the import hook.
    REGISTERED = auto()
    # A process that has constructed or unpickled a `SeismoComboGMPE`.
    COMPOSITE_LOADED = auto()
    # A process that has constructed a branch of a tree that was exported with `samples`.
    SAMPLED_TREE = auto()
    # A process that has constructed or unpickled a branch whose amplification depends on the rock motion.
    NONLINEAR_SITE = auto()
    # The engine process that `compare_hazard` starts, and its workers.
    HAZARD_PROCESS = auto()


@dataclass(frozen=True)
class EngineVersions:
    """An inclusive range of (major, minor) engine versions. None leaves that end open."""

    first: tuple[int, int] | None = None
    last: tuple[int, int] | None = None

    def __contains__(self, version: str) -> bool:
        major, minor = map(int, version.split(".")[:2])
        return (self.first or (major, minor)) <= (major, minor) <= (self.last or (major, minor))


ONLY_3_25 = EngineVersions((3, 25), (3, 25))
ONLY_3_26 = EngineVersions((3, 26), (3, 26))
# The versions on which the tests show each defect and its fix.
KNOWN_VERSIONS = EngineVersions(ONLY_3_25.first, ONLY_3_26.last)


def get_engine_version() -> str:
    return str(resolve_name("openquake.baselib:__version__"))


def create_unknown_engine_error(feature: str) -> InputError:
    """Return the error for a job whose `feature` cannot be verified on the installed engine."""
    return InputError(
        "seismocombo cannot verify that OpenQuake {version} gives correct results for {feature}. Run this "
        "job with OpenQuake 3.25 or 3.26, or upgrade seismocombo.",
        code="unverified_engine_version",
        version=get_engine_version(),
        feature=feature,
    )


@dataclass(frozen=True)
class ResultGuard:
    """Marks a patch without which results are wrong, and says how to verify it outside `KNOWN_VERSIONS`.

    Attributes:
        feature: What the defect affects, as a noun phrase for the user.
        affects_job: Whether the job with the engine's parameters `oq` depends on the patch.
        has_defect: Tests the engine for the defect. Without it, an affected job is refused.
    """

    feature: str
    affects_job: Callable[[Any], object]
    has_defect: Callable[[], bool] | None = None

    def verify(self, oq: Any) -> None:
        """Refuse the job `oq` if it is affected, unless the engine, as now patched, passes the test."""
        try:
            is_verified = not self.affects_job(oq) or (self.has_defect is not None and not self.has_defect())
        except Exception as error:  # An unknown engine may have changed any interface.
            raise create_unknown_engine_error(self.feature) from error
        if not is_verified:
            raise create_unknown_engine_error(self.feature)


# The engine's original objects, by the target of each patch that is applied.
_originals: dict[str, Any] = {}


@dataclass(frozen=True)
class Patch:
    """One replacement of an attribute of OpenQuake, or of a library that it uses.

    Attributes:
        target: The attribute, as "module:name" or "module:Class.name".
        engine_versions: The versions to patch. In `KNOWN_VERSIONS` a missing `target` is an error. In the
            others the patch is then skipped, and its `guard` decides whether a job may run.
        scopes: The scopes that apply the patch.
        reason: The defect of the unpatched engine.
        build_replacement: Builds the replacement from the original.
        applied_by: In place of `build_replacement`, the function ("module:name") that makes the change
            itself, because it cannot import this package or needs a value from run time.
        skip_unless_imported: Whether to skip the patch until something else imports the target's module.
        guard: Set if the defect gives wrong results instead of an error.
        is_required: Whether every job depends on the patch, so that a missing `target` is always an error.
    """

    target: str
    engine_versions: EngineVersions
    scopes: tuple[Scope, ...]
    reason: str
    build_replacement: ReplacementFactory | None = None
    applied_by: str | None = None
    skip_unless_imported: bool = False
    guard: ResultGuard | None = None
    is_required: bool = False

    @property
    def is_applied(self) -> bool:
        return self.target in _originals

    def resolve_target(self) -> tuple[Any, str]:
        """Import the target's module. Return the object that holds the attribute, and its name."""
        module_name, _, path = self.target.partition(":")
        owner_path, _, attribute = path.rpartition(".")
        return resolve_name(f"{module_name}:{owner_path}"), attribute

    def apply(self) -> None:
        """Replace the target, unless that is already done or the installed engine does not need it."""
        if self.is_applied or self.build_replacement is None:
            return
        if self.skip_unless_imported and self.target.partition(":")[0] not in sys.modules:
            return
        if get_engine_version() not in self.engine_versions:
            return
        try:
            owner, attribute = self.resolve_target()
            original = getattr(owner, attribute)
        except (AttributeError, ImportError) as error:
            if get_engine_version() in KNOWN_VERSIONS:
                raise
            if self.is_required:
                raise create_unknown_engine_error("a composite") from error
            return
        # Importing the target's module can run the import hook, which applies patches too.
        if self.target not in _originals:
            setattr(owner, attribute, self.build_replacement(original))
            _originals[self.target] = original

    def revert(self) -> None:
        """Restore the original target, if the patch is applied."""
        if self.is_applied:
            setattr(*self.resolve_target(), _originals.pop(self.target))


class WorkerPatcher:
    """An attribute for an object that the engine sends to its workers. Unpickling it patches the worker.

    A task for another region of the job holds no composite, and must still be computed in the same way.
    """

    def __getstate__(self) -> Scope:
        return Scope.COMPOSITE_LOADED

    def __setstate__(self, scope: Scope) -> None:
        # The registry imports this module.
        from seismocombo.exporting.engine_patches.registry import apply_patches

        apply_patches(scope)


def wrap_with(wrapper: Callable[..., Any]) -> ReplacementFactory:
    """Return a factory of functions that call `wrapper` with the original as an extra first argument."""

    def build_replacement(original: Any) -> Any:
        @wraps(original, updated=())
        def call_wrapper(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        return call_wrapper

    return build_replacement
