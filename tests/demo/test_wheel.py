import ast
from pathlib import Path

import gitteam

TEST_PACKAGES = {"unittest", "pytest", "tests", "benchmarks"}


def imported_packages(module):
    for node in ast.walk(ast.parse(module.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


def test_the_package_holds_no_test_code():
    modules = list(Path(gitteam.__file__).parent.rglob("*.py"))
    assert modules
    assert [module for module in modules if module.match("test_*.py")] == []
    assert [module for module in modules if TEST_PACKAGES & set(imported_packages(module))] == []
