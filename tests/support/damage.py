"""Ways to damage a stored file, and where git keeps its loose objects."""

import pytest

DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "NULs": lambda data: bytes(len(data)),
    "wrong shape": lambda data: b'{"version": 1}\n',
    "deleted": None,
}
every_way = pytest.mark.parametrize("way", DAMAGE)


def damage(file, way):
    data = file.read_bytes()
    file.unlink()  # git's objects are read-only.
    if DAMAGE[way]:
        file.write_bytes(DAMAGE[way](data))


def object_file(project, name):
    object_id = project.git("rev-parse", name)
    return project.root / ".git/objects" / object_id[:2] / object_id[2:]
