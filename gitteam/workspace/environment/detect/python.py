"""Sets up a Python project with uv, Poetry, PDM or pip, and finds its tests."""

import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from gitteam.workspace.environment.detect import requirements
from gitteam.workspace.environment.detect.folder import Folder, strings
from gitteam.workspace.environment.detect.project import Installer, Project, with_fetching
from gitteam.workspace.environment.detect.runners import pyproject_tasks, tox
from gitteam.workspace.environment.detect.steps import Needs, Step

_TEST_GROUPS = ("test", "tests", "testing", "dev")
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_SINGLE_TEST_FILE = re.compile(r"([^/]+/)?tests?\.py")
_REQUIREMENTS = re.compile(
    r"((dev|tests?)[-_./])?requirements([-_./](dev|tests?|testing|base))?\.txt"
)
_APART = ".venv/tests"
_PYTEST = Needs(packages=("pytest",))


def python_project(folder: Folder) -> Project | None:
    choices = _pip_choices(folder)
    if not choices:
        return None
    locked = _locked_installers(folder)
    venv = ".venv" if locked else _venv(folder)
    with_pip = [_pip_installer(folder, venv, needs) for needs in dict.fromkeys(choices)]
    if folder.has("pdm.lock"):
        with_pip.insert(0, _pip_with_pdms_versions(folder, venv, choices[0]))
    needs = tox.test_needs(folder) + pyproject_tasks.test_needs(folder)
    needs += requirements.tests_require(folder)
    uses_pytest = not locked or requirements.is_locked("pytest", folder) or "pytest" in str(needs)
    tests = [Step(command=each) for each in _tests(folder, f"{venv}/bin/python", uses_pytest)]
    if len(choices) > 1:
        # A package that only a linter or the docs need can break the tests, as pytest plugins do.
        install = _pip_installer(folder, _APART, choices[1] + needs).setup
        commands = _tests(folder, f"{_APART}/bin/python", uses_pytest=True)
        tests += [Step(command=each, install=install) for each in commands]
    return Project(
        folder=folder,
        language="python",
        installers=(*locked, *with_pip),
        tests=tuple(tests),
        test_needs=needs,
        programs=f"{venv}/bin",
    )


def loose_python(folder: Folder, *, with_tests: bool) -> Project:
    """Stand in for a Python project where there is no manifest. Tools get a new environment."""
    venv = _venv(folder)

    def add(needs: Needs) -> str:
        return f"python3 -m venv {venv} && {_pip_install(folder, venv, needs)}"

    tests = _tests(folder, f"{venv}/bin/python", uses_pytest=True) if with_tests else ()
    installers = [Installer(add=add)]
    if tests and shutil.which("pytest"):
        tests = (*_tests(folder, "python3", uses_pytest=True), *tests)
    elif tests:
        installers.insert(0, Installer(add(_PYTEST), "", (venv,), _PYTEST, add))
    return Project(
        folder=folder,
        language="python",
        installers=tuple(installers),
        tests=tuple(Step(command=each) for each in tests),
        test_needs=tox.test_needs(folder),
        programs=f"{venv}/bin",
    )


def _tests(folder: Folder, python: str, uses_pytest: bool) -> tuple[str, ...]:
    found = []
    if "django" in folder.text("manage.py") and not folder.has("conftest.py", "pytest.ini"):
        found.append(f"{python} manage.py test")
    runner = f"{python} -m {'pytest' if uses_pytest else 'unittest'}"
    if not any(map(_TEST_FILE.search, folder.tracked)):
        # Neither runner finds a lone test.py or tests.py unless it is named.
        if files := sorted(filter(_SINGLE_TEST_FILE.fullmatch, folder.tracked)):
            found.append(f"{runner} {shlex.join(files)}")
    elif uses_pytest:
        found.append(runner)
    else:
        has_tests_folder = any(name.startswith("tests/") for name in folder.tracked)
        start = " -s tests" if has_tests_folder and not folder.has("tests/__init__.py") else ""
        found.append(f"{runner} discover{start}")
    return tuple(found)


def _for_tests(folder: Folder, names: Iterable[str] = _TEST_GROUPS) -> Needs:
    extras, groups = requirements.extras(folder), requirements.groups(folder)
    return Needs(
        extras=tuple(name for name in names if name in extras),
        groups=tuple(name for name in names if name in groups),
    )


def _locked_installers(folder: Folder) -> list[Installer]:
    """Install from the lock file. If its tool is missing, set-up installs that first."""
    sync: Callable[[Needs], str]
    if folder.has("uv.lock"):
        program, sync = "uv", partial(_uv_sync, folder)
    elif folder.has("poetry.lock"):
        program, sync = "poetry", _poetry_install
    # PDM is slow to install and pins few of its own dependencies, so pip stands in for it.
    elif folder.has("pdm.lock") and shutil.which("pdm"):
        program, sync = "pdm", _pdm_sync
    else:
        return []
    installed = _for_tests(folder)

    def add(needs: Needs) -> str:
        commands = []
        if needs.extras or needs.groups:
            keeping = " --inexact" if program == "uv" else ""
            commands.append(sync(installed + needs) + keeping)
        if needs.packages:
            pip = (
                "uv pip"
                if program == "uv"
                else ".venv/bin/python -m ensurepip >/dev/null && .venv/bin/python -m pip"
            )
            commands.append(" ".join([pip, "install -q", *needs.packages]))
        return " && ".join(commands)

    direct = Installer(sync(installed), f"{program} lock", (".venv",), installed, add)
    home = f"~/.local/share/{program}-tool"
    fetch = (
        f"python3 -m venv {home} && {home}/bin/pip install -q {program} && "
        f"mkdir -p ~/.local/bin && ln -sf {home}/bin/{program} ~/.local/bin"
    )
    return with_fetching(direct, program, fetch)


def _uv_sync(folder: Folder, needs: Needs) -> str:
    options = ["--all-packages"] if folder.pyproject("tool", "uv", "workspace") else []
    options += [*_each("--extra", needs.extras), *_each("--group", needs.groups)]
    return " ".join(["uv sync --locked", *options])


def _poetry_install(needs: Needs) -> str:
    # The group `dev` is installed anyway, and old projects have it without declaring a group.
    groups = [name for name in needs.groups if name != "dev"]
    options = [*_each("--extras", needs.extras), *_each("--with", groups)]
    return " ".join(
        ["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction", *options]
    )


def _pdm_sync(needs: Needs) -> str:
    options = _each("--group", needs.extras + needs.groups)
    return " ".join(["python3 -m venv --without-pip .venv && pdm sync", *options])


def _each(option: str, names: Iterable[str]) -> list[str]:
    return [f"{option} {shlex.quote(name)}" for name in names]


def _pip_choices(folder: Folder) -> list[Needs]:
    """List what to install with pip: all that tests may need, then the least, then no package."""
    files = tuple(f"-r {name}" for name in sorted(filter(_REQUIREMENTS.fullmatch, folder.tracked)))
    tables = (("project",), ("build-system",), ("tool", "poetry"))
    if not (folder.has("setup.py") or any(folder.pyproject(*keys) for keys in tables)):
        is_project = files or folder.has(*requirements.PYTHON_LOCK_FILES)
        return [Needs(packages=files)] if is_project else []
    for_tests = tuple(each for each in files if "test" in each)
    choices = [
        Needs(packages=(*files, "-e .")) + _for_tests(folder),
        Needs(packages=(*for_tests, "-e .")) + _for_tests(folder, _TEST_GROUPS[:-1]),
    ]
    # An application may have a pyproject.toml and yet be no package that pip can build.
    if (dependencies := strings(folder.pyproject("project").get("dependencies"))) or files:
        choices.append(Needs(packages=files) + requirements.needs_of_lines(dependencies, folder))
    return choices


def _pip_installer(folder: Folder, venv: str, needs: Needs) -> Installer:
    add, needs = partial(_pip_install, folder, venv), needs + _PYTEST
    return Installer(f"{_python(folder)} -m venv {venv} && {add(needs)}", "", (venv,), needs, add)


def _pip_with_pdms_versions(folder: Folder, venv: str, needs: Needs) -> Installer:
    """Install the versions in pdm.lock, since a newer one can turn a type checker red."""
    pins = f"{venv}/locked.txt"
    write = f"""awk -F'"' '/^name = /{{n=$2}} /^version = /{{print n "==" $2}}' pdm.lock > {pins}"""
    installer = _pip_installer(folder, venv, Needs(packages=(f"-c {pins}",)) + needs)
    return replace(installer, setup=f"mkdir -p {venv} && {write} && {installer.setup}")


def _python(folder: Folder) -> str:
    """Name a newer Python than the usual one, if the project needs it and the machine has it."""
    required = re.search(
        r">=\s*3\.(\d\d?)", str(folder.pyproject("project").get("requires-python"))
    )
    if not required or int(required[1]) <= sys.version_info.minor:
        return "python3"
    names = (f"python3.{int(required[1]) + newer}" for newer in range(5))
    return next(filter(shutil.which, names), "python3")


def _pip_install(folder: Folder, venv: str, needs: Needs) -> str:
    install, arguments = f"{venv}/bin/python -m pip install -q", list(needs.packages)
    if needs.extras:
        project = f"-e {shlex.quote('.[' + ','.join(needs.extras) + ']')}"
        arguments = [
            project if each == "-e ." else each for each in dict.fromkeys([*arguments, "-e ."])
        ]
    standard = [name for name in needs.groups if name in folder.pyproject("dependency-groups")]
    for name in (each for each in needs.groups if each not in standard):
        held = strings(requirements.groups(folder).get(name))
        arguments += requirements.needs_of_lines(held, folder).packages
    command = " ".join([install, *arguments, *_each("--group", standard)])
    return f"{install} 'pip>=25.1' && {command}" if standard else command


def _venv(folder: Folder) -> str:
    return "venv" if (folder.path / "venv/pyvenv.cfg").exists() else ".venv"
