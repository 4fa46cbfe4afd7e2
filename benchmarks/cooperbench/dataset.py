"""Reads the `dataset` folder of a clone of CooperBench."""

import re
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from gitteam.errors import GitteamError


@dataclass(frozen=True)
class Feature:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def description(self) -> Path:
        return self.folder / "feature.md"

    @property
    def patch(self) -> Path:
        """The reference solution."""
        return self.folder / "feature.patch"

    @property
    def tests_patch(self) -> Path:
        return self.folder / "tests.patch"


@dataclass(frozen=True)
class Pair:
    """Two features for the same commit of one project."""

    features: tuple[Feature, Feature]

    @property
    def folder(self) -> Path:
        return self.features[0].folder.parent

    @property
    def name(self) -> str:
        names = "+".join(feature.name for feature in self.features)
        return f"{self.folder.parent.name}/{self.folder.name}/{names}"

    def source(self) -> tuple[str, str]:
        """Return the project's address and the features' base commit."""
        dockerfile = self.folder / "Dockerfile"
        text = dockerfile.read_text()
        url = re.search(r"git clone .*?(\w+://\S+)", text)
        commit = re.search(r"\b[0-9a-f]{40}\b", text)
        if not (url and commit):
            raise GitteamError(f"{dockerfile} names no project and commit.")
        return url[1], commit[0]


def read_pairs(folder: Path) -> list[Pair]:
    """List every pair. `folder` is the clone, or its `dataset` folder."""
    dataset = folder / "dataset" if (folder / "dataset").is_dir() else folder
    pairs = []
    for task in sorted(dataset.resolve().glob("*_task/task*")):
        features = [Feature(patch.parent) for patch in sorted(task.glob("feature*/feature.patch"))]
        pairs += map(Pair, combinations(features, 2))
    if not pairs:
        raise GitteamError(
            f"{folder} has no features in CooperBench's layout.",
            "Name a clone of https://github.com/cooperbench/CooperBench.",
        )
    return pairs
