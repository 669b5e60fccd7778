"""Acts on a module once the program has imported it."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # Importing typing would slow the start of every Python under janus.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def after_import(name: str, action: Callable[[ModuleType], None]) -> None:
    """Call `action` when the module has run, or now if it already has."""
    waiting = _finder.actions.setdefault(name, [])
    waiting.append(action)
    if name not in sys.modules and _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    wait_for_import(name)
    if name in sys.modules and _finder.actions.get(name) is waiting:
        waiting.remove(action)
        action(sys.modules[name])


def wait_for_import(name: str) -> None:
    """If another thread is in the middle of the module. `import` could run it a second time."""
    wait = getattr(sys.modules.get("_frozen_importlib"), "_lock_unlock_module", None)
    if wait:
        wait(name)


class _Finder:
    """Finds nothing itself: a module keeps the spec and loader that it would have."""

    def __init__(self) -> None:
        self.actions: dict[str, list[Callable[[ModuleType], None]]] = {}
        self._searching = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Another tool's finder may ask all the others in turn, as this one does.
        if name not in self.actions or self._searching or name in sys.modules:
            return None
        self._searching = True
        try:
            finders = [each for each in sys.meta_path if hasattr(each, "find_spec")]
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self._searching = False
        # The program may only be asking whether the module exists, so the actions stay.
        if spec and hasattr(spec.loader, "exec_module") and hasattr(spec.loader, "__dict__"):
            self._follow(spec)
        return spec

    def _follow(self, spec: ModuleSpec) -> None:
        loader = spec.loader
        assert loader is not None
        execute, own = loader.exec_module, vars(loader).get("exec_module")

        def exec_module(module: ModuleType) -> None:
            execute(module)
            # One loader may serve many modules, as in a frozen application.
            if module.__name__ == spec.name:
                if own is None and vars(loader).get("exec_module") is exec_module:
                    del loader.exec_module
                for action in self.actions.pop(spec.name, ()):
                    action(module)

        loader.exec_module = exec_module  # type: ignore[method-assign]


_finder = _Finder()
