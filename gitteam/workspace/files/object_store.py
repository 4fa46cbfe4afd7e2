"""Keeps, between runs, the history that workspaces may read, as packs. All calls block.

The user's own object folder also holds their stashes and dropped commits, so no sandbox sees it.
The store is a list of layers. Each holds what its tips reach and the layers before it do not. When
a ref is rewritten or deleted, only the layers from the first that held its commits are made again.
The store is only a cache: workspaces have hard links to its files, so it may go at any time.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from gitteam.errors import Damaged
from gitteam.git.history import is_in_history
from gitteam.git.objects import object_ids
from gitteam.git.reachable import pack_reachable, unreachable
from gitteam.git.repo import Repo
from gitteam.records import from_record, read_record
from gitteam.storage import file_lock, private_dir, write_json
from gitteam.workspace.files.tree import Tree

_VERSION = 1
_LIST_FILE = "layers.json"
_MAX_LAYERS = 24
_OFTEN_REWRITTEN_COMMITS = 20


@dataclass(frozen=True)
class _Layer:
    name: str
    tips: list[str]
    sizes: dict[str, int]
    """This has the size of each of its files, by name."""
    shallow: str
    """This is a digest of where a shallow clone's history ended."""


class ObjectStore:
    def __init__(self, repo: Repo, folder: Path) -> None:
        self._repo, self._folder = repo, folder
        self._lock = folder.with_suffix(".lock")
        self._checked: list[_Layer] | None = None
        self._last_refs: set[str] = set()
        self._last_target: str | None = None

    def link_into(self, packs: Path, refs: set[str], target: str | None) -> set[str]:
        """Put the store's packs in the folder `packs`, and return the ids whose history they hold.

        `refs` are the ids of the refs that workspaces are given, and `target` is one of them.
        """
        with file_lock(self._lock):
            layers = list(self._whole_layers())
            if layers != self._checked or self._may_have_lost_history(refs, target):
                self._checked = layers = self._update(layers, refs, target)
            self._last_refs, self._last_target = refs, target
            for layer in layers:
                for name in layer.sizes:
                    _link(self._folder / layer.name / "pack" / name, packs / name)
        return _tips_of(layers)

    def update_at_next_use(self) -> None:
        self._checked = None

    def remove(self) -> None:
        with file_lock(self._lock):
            Tree(self._folder.parent).remove(self._folder.name)

    def _whole_layers(self) -> Iterator[_Layer]:
        """Yield the layers up to the first that is damaged, or that lacks history fetched since."""
        with suppress(Damaged, FileNotFoundError):
            record = read_record(self._folder / _LIST_FILE, _VERSION, {"layers": list})
            shallow = self._shallow_digest()
            for entry in record["layers"] if record else ():
                layer = from_record(_Layer, entry) if isinstance(entry, dict) else None
                if not layer or layer.shallow != shallow or layer.sizes != self._sizes(layer.name):
                    return
                yield layer

    def _may_have_lost_history(self, refs: set[str], target: str | None) -> bool:
        """Return False if no ref has moved since the last use, or the target has only advanced."""
        gone = self._last_refs - refs
        if target and gone == {self._last_target}:
            return not is_in_history(self._repo.git, gone.pop(), target)
        return bool(gone)

    def _update(self, layers: list[_Layer], refs: set[str], target: str | None) -> list[_Layer]:
        layers = self._still_reachable(layers, refs)
        if len(layers) > _MAX_LAYERS:
            # Many packs slow git down, so those after the largest are joined.
            largest = max(layers, key=lambda layer: sum(layer.sizes.values()))
            layers = layers[: min(layers.index(largest) + 1, _MAX_LAYERS // 2)]
        self._keep_only(layers)
        # What is least likely to be rewritten goes first.
        groups = [{target}, refs] if target else [refs]
        if target and not layers:
            older = object_ids(self._repo.git, f"{target}~{_OFTEN_REWRITTEN_COMMITS}")
            groups.insert(0, set(older) - {""})
        for group in groups:
            if tips := group - _tips_of(layers):
                try:
                    layers.append(self._make_layer(tips, _tips_of(layers)))
                finally:
                    self._keep_only(layers)
        return layers

    def _still_reachable(self, layers: list[_Layer], refs: set[str]) -> list[_Layer]:
        dropped = unreachable(self._repo.git, _tips_of(layers) - refs, refs)
        for number, layer in enumerate(layers):
            if dropped.intersection(layer.tips):
                return layers[:number]
        return layers

    def _make_layer(self, tips: set[str], present: set[str]) -> _Layer:
        name, shallow = f"layer-{os.urandom(6).hex()}", self._shallow_digest()
        pack_reachable(self._repo, self._folder / name, tips, present, durable=True)
        return _Layer(name, sorted(tips), self._sizes(name), shallow)

    def _keep_only(self, layers: list[_Layer]) -> None:
        """Remove all else, such as what a kill or a full disk left, and record the layers."""
        kept = {_LIST_FILE, *(layer.name for layer in layers)}
        for name in set(os.listdir(private_dir(self._folder))) - kept:
            Tree(self._folder).remove(name)
        record = {"version": _VERSION, "layers": [asdict(layer) for layer in layers]}
        write_json(self._folder / _LIST_FILE, record)

    def _sizes(self, layer_name: str) -> dict[str, int]:
        files = (self._folder / layer_name / "pack").iterdir()
        return {file.name: file.stat().st_size for file in files}

    def _shallow_digest(self) -> str:
        shallow = self._repo.common_dir / "shallow"
        return hashlib.sha256(shallow.read_bytes()).hexdigest() if shallow.exists() else ""


def _tips_of(layers: list[_Layer]) -> set[str]:
    return {tip for layer in layers for tip in layer.tips}


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except FileExistsError:
        pass  # A pack is named after its content.
    except OSError:  # Not every file system has hard links.
        shutil.copyfile(source, target)
