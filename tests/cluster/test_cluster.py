"""Ray may start only where there is nothing but loopback, so those tests get their own pytest."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.loopback_cluster import NEEDS, is_available, isolated
from tests.support.project import need


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_on_a_real_cluster_of_two_nodes(tmp_path, pytestconfig):
    need(is_available(), NEEDS)
    inner = Path(__file__).with_name("on_a_cluster.py")
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={tmp_path}"]
    result = subprocess.run(
        isolated(sys.executable, "-m", "pytest", str(inner), *options),
        cwd=pytestconfig.rootpath,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout.splitlines()[-1], result.stdout
