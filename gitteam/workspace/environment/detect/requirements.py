"""Reads which Python packages a project declares, and which ones an install command asks for."""

import re
import shlex
from collections.abc import Iterable, Sequence

from gitteam.workspace.environment.detect.folder import Folder, joined, table
from gitteam.workspace.environment.detect.shell import option_values, words_of
from gitteam.workspace.environment.detect.steps import Needs

PYTHON_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(?=$|[\s\[<>=!~;])")
_PROJECT_ITSELF = re.compile(r"\./?(?:\[(.*)\])?")
_REQUIREMENTS_FILE = re.compile(r"(?>[^/]*?requirements)[^/]*\.txt|requirements/[^/]*\.txt")
# The gate runs the commands of these itself, or has no use for them.
_NOT_NEEDED = re.compile(
    r"pip|wheel|tox.*|nox|hatch|poetry|pdm|uv|pipx|flit|pre-commit.*|prek|twine|codecov|coveralls"
)
_PIP_OPTIONS_WITH_VALUE = (
    *("-r", "--requirement", "-c", "--constraint", "--group", "-i", "--index-url", "-f"),
    *("--extra-index-url", "--find-links", "--python", "--upgrade-strategy", "--extra"),
    *("--no-binary", "--only-binary", "--resolution", "--target", "-t"),
)


def needs_of_pip(arguments: Sequence[str], folder: Folder) -> Needs:
    """Read the arguments of `pip install`. Addresses and other folders are left out."""
    files = (joined("", name) for name in option_values(arguments, "-r", "--requirement"))
    packages = [f"-r {shlex.quote(name)}" for name in files if folder.has(name)]
    extras = option_values(arguments, "--extra")
    for previous, word in zip(["", *arguments], arguments, strict=False):
        if previous in _PIP_OPTIONS_WITH_VALUE or re.search(r"[$*@]|\.(whl|gz)$", word):
            continue
        if itself := _PROJECT_ITSELF.fullmatch(word.removeprefix("-e")):
            extras += names_in([itself[1] or ""])
        elif (name := _NAME.match(word)) and not _NOT_NEEDED.fullmatch(name[0]):
            packages.append(shlex.quote(word))
    groups = names_in(option_values(arguments, "--group"))
    return Needs(packages=tuple(packages), extras=tuple(extras), groups=groups)


def needs_of_lines(lines: Iterable[str], folder: Folder) -> Needs:
    """Read lines such as those of a requirements file."""
    arguments = []
    for line in lines:
        arguments += words_of(line) if line.startswith("-") else [line]
    return needs_of_pip(arguments, folder)


def needs_of_command(words: Sequence[str], folder: Folder) -> Needs:
    """Read what an installer such as `uv sync`, or a launcher such as `uv run`, installs."""
    match words:
        case ["pip" | "pip3", "install", *rest] | ["uv", "pip", "install", *rest]:
            return needs_of_pip(rest, folder)
        case ["pipx", "install", *rest] | ["uv", "tool", "install", *rest]:
            return needs_of_pip(rest[:1], folder)
        case ["uvx" | "pipx", *rest] | ["uv", "tool", "run", *rest]:
            tool = option_values(rest, "--from", "--spec") or rest[-1:]
            pinned = [each.removesuffix("@latest").replace("@", "==") for each in tool]
            return needs_of_pip(pinned + option_values(rest, "--with"), folder)
        case ["uv", *rest]:
            added = needs_of_pip(option_values(rest, "--with"), folder)
            return added + _chosen(rest, folder, "--group", "--only-group")
        case ["poetry" | "pdm", "install" | "sync", *rest]:
            return _chosen(rest, folder, "--with", "--only", "--group", "-G", "-dG")
    return Needs()


def needs_of_tool(tool: str, folder: Folder, installed: Needs) -> Needs:
    """Find where the project declares `tool`, so that the version it chose is the one installed."""
    mention = re.compile(rf"(?<![\w.-]){re.escape(tool)}(?![\w.-])", re.IGNORECASE)
    files = sorted(filter(_REQUIREMENTS_FILE.fullmatch, folder.tracked))
    declared = {
        **{Needs(groups=(name,)): str(each) for name, each in groups(folder).items()},
        **{Needs(extras=(name,)): str(each) for name, each in extras(folder).items()},
        **{Needs(packages=(f"-r {shlex.quote(name)}",)): folder.text(name) for name in files},
    }
    holders = [needs for needs, text in declared.items() if mention.search(text)]
    if mention.search(" ".join(each for each in installed.packages if each[0] != "-")):
        return Needs()
    if any(installed + needs == installed for needs in holders):
        return Needs()
    if holders:
        return min(holders, key=lambda needs: len(declared[needs]))
    return Needs() if is_locked(tool, folder) else Needs(packages=(tool,))


def is_locked(package: str, folder: Folder) -> bool:
    return any(f'name = "{package}"' in folder.text(name) for name in PYTHON_LOCK_FILES)


def extras(folder: Folder) -> dict[str, object]:
    """Map each of the project's extras to what it holds."""
    setup_py = folder.text("setup.py")
    keys = re.findall(r"""\b(\w+)["']?\]?\s*[:=]\s*(\[[^\]]*|\w*)""", setup_py)
    usual = {name: held for name, held in keys if re.fullmatch("tests?|testing|dev|lint", name)}
    return {
        **(usual if "extras_require" in setup_py else {}),
        **table(folder.ini("setup.cfg"), "options.extras_require"),
        **folder.pyproject("tool", "flit", "metadata", "requires-extra"),
        **folder.pyproject("tool", "poetry", "extras"),
        **folder.pyproject("tool", "setuptools", "dynamic", "optional-dependencies"),
        **folder.pyproject("project", "optional-dependencies"),
    }


def groups(folder: Folder) -> dict[str, object]:
    """Map each dependency group, standard or of one tool, to what it holds."""
    found: dict[str, object] = dict(folder.pyproject("tool", "pdm", "dev-dependencies"))
    poetry = folder.pyproject("tool", "poetry")
    for name in table(poetry, "group"):
        found[name] = list(table(poetry, "group", name, "dependencies"))
    if for_uv := folder.pyproject("tool", "uv").get("dev-dependencies"):
        found["dev"] = for_uv
    if for_poetry := table(poetry, "dev-dependencies"):
        found["dev"] = list(for_poetry)
    return found | folder.pyproject("dependency-groups")


def tests_require(folder: Folder) -> Needs:
    """Read setuptools' old setting for test dependencies, which pip does not install."""
    listed = re.search(
        r"tests_require\s*=\s*[\[(](.{0,5000}?)[\])]\s*[,)\n]", folder.text("setup.py"), re.S
    )
    lines = [each[1] for each in re.findall(r"""(["'])(.+?)\1""", listed[1] if listed else "")]
    lines += table(folder.ini("setup.cfg"), "options").get("tests_require", "").splitlines()
    return needs_of_lines(lines, folder)


def names_in(values: Iterable[str]) -> tuple[str, ...]:
    """Split lists such as `lint,test` into their names."""
    names = (name for value in values for name in re.split(r"[,\s]+", value))
    return tuple(name for name in names if re.fullmatch(r"\w[\w.-]*", name))


def _chosen(options: Sequence[str], folder: Folder, *group_options: str) -> Needs:
    """Read the extras and groups that options choose. PDM names both with one option."""
    names = names_in(option_values(options, "--extra", "--extras", "-E", *group_options))
    every = {":all", "-G:all"} & set(options)
    all_extras, all_groups = every or "--all-extras" in options, every or "--all-groups" in options
    return Needs(
        extras=tuple(name for name in extras(folder) if all_extras or name in names),
        groups=tuple(name for name in groups(folder) if all_groups or name in names),
    )
