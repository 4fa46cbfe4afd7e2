"""Sends imports from the user's checkout to the same files in the workspace.

Where the workspace cannot be mounted over the checkout, an editable install still names the
checkout, and tests would pass on code that is not under test. Any Python 3 may load this file.
"""

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

_CHECKOUT = os.environ.get("GITTEAM_CHECKOUT", "")
_WORKSPACE = os.environ.get("GITTEAM_WORKSPACE", "")


def _moved(path: str) -> str:
    real = os.path.realpath(path) + os.sep
    is_installed = real.startswith(os.path.realpath(sys.prefix) + os.sep)
    if is_installed or not real.startswith(_CHECKOUT + os.sep):
        return path
    return os.path.normpath(_WORKSPACE + real[len(_CHECKOUT) :])


class _Redirect:
    """Some editable installs add a finder instead of a path."""

    def __init__(self, finders: "list[object]") -> None:
        self._finders = finders

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        specs = (each.find_spec(name, path, target) for each in self._finders)  # type: ignore[attr-defined]
        spec: ModuleSpec | None = next(filter(None, specs), None)
        if spec and spec.origin and spec.has_location and _moved(spec.origin) != spec.origin:
            if not os.path.exists(_moved(spec.origin)):
                raise ModuleNotFoundError("No module named " + repr(name), name=name)
            return spec_from_file_location(name, _moved(spec.origin))
        return spec


if _CHECKOUT and _WORKSPACE:
    sys.path[:] = map(_moved, sys.path)
    _added = [each for each in sys.meta_path if "editable" in repr(each).lower()]
    if _added:
        sys.meta_path.insert(sys.meta_path.index(_added[0]), _Redirect(list(_added)))
    for _name, _module in list(sys.modules.items()):
        if _name.startswith("__editable__"):
            for _folders in getattr(_module, "NAMESPACES", {}).values():
                _folders[:] = map(_moved, _folders)
