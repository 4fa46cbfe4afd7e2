"""Redirects imports from the user's checkout to the same files in the workspace.

Where the workspace cannot be mounted over the checkout, an editable install still names the
checkout, and tests would pass on code that is not under test. Any Python 3 may load this file.
"""

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

_CHECKOUT = os.environ.get("GITTEAM_CHECKOUT", "")
_WORKSPACE = os.environ.get("GITTEAM_WORKSPACE", "")


def _redirect(path: str) -> str:
    real = os.path.realpath(path) + os.sep
    is_installed = real.startswith(os.path.realpath(sys.prefix) + os.sep)
    if is_installed or not real.startswith(_CHECKOUT + os.sep):
        return path
    return os.path.normpath(_WORKSPACE + real[len(_CHECKOUT) :])


class _RedirectFinder:
    """Redirects the editable installs that add an import finder instead of a path."""

    def __init__(self, finders: "list[object]") -> None:
        self._finders = finders

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        specs = (each.find_spec(name, path, target) for each in self._finders)  # type: ignore[attr-defined]
        spec: ModuleSpec | None = next(filter(None, specs), None)
        if spec and spec.origin and spec.has_location and _redirect(spec.origin) != spec.origin:
            if not os.path.exists(_redirect(spec.origin)):
                raise ModuleNotFoundError("No module named " + repr(name), name=name)
            return spec_from_file_location(name, _redirect(spec.origin))
        return spec


if _CHECKOUT and _WORKSPACE:
    sys.path[:] = map(_redirect, sys.path)
    _editable = [each for each in sys.meta_path if "editable" in repr(each).lower()]
    if _editable:
        sys.meta_path.insert(sys.meta_path.index(_editable[0]), _RedirectFinder(list(_editable)))
    for _name, _module in list(sys.modules.items()):
        if _name.startswith("__editable__"):
            for _folders in getattr(_module, "NAMESPACES", {}).values():
                _folders[:] = map(_redirect, _folders)
