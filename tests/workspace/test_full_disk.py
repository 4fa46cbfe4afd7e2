import resource

import pytest

from gitteam.workspace.files.tree import Tree


def test_a_write_that_does_not_fit_leaves_the_old_content(tmp_path):
    (tmp_path / "file").write_bytes(b"old" * 10)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 26, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            Tree(tmp_path).write("file", bytes((1 << 26) + 1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert (tmp_path / "file").read_bytes() == b"old" * 10
