"""Turns pre-commit's hooks into plain commands.

pre-commit itself clones each hook's repository, which a sandbox may be unable to reach. So
well-known hooks come from the package registry, at the version that the project pins.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gitteam.workspace.environment.detect.folder import Folder, Table, items, strings, table
from gitteam.workspace.environment.detect.programs import as_check
from gitteam.workspace.environment.detect.requirements import needs_of_lines
from gitteam.workspace.environment.detect.steps import Step

FILE = ".pre-commit-config.yaml"
_TOOLS_FOLDER = ".venv/pre-commit"
_PATTERNS = {
    "python": ("*.py",),
    "pyi": ("*.pyi",),
    "javascript": ("*.js", "*.mjs", "*.cjs"),
    "ts": ("*.ts",),
    "go": ("*.go",),
    "rust": ("*.rs",),
    "shell": ("*.sh",),
    "markdown": ("*.md",),
    "yaml": ("*.yml", "*.yaml"),
}


@dataclass(frozen=True)
class _Hook:
    command: str
    """It starts with the name of the package."""
    types: tuple[str, ...] = ("python", "pyi")
    default_args: tuple[str, ...] = ()


_RUFF = _Hook("ruff check --force-exclude")
_KNOWN_HOOKS = {
    "ruff": _RUFF,
    "ruff-check": _RUFF,
    "ruff-format": _Hook("ruff format --force-exclude"),
    "black": _Hook("black"),
    "black-jupyter": _Hook("black"),
    "isort": _Hook("isort --filter-files"),
    "flake8": _Hook("flake8", ("python",)),
    "pylint": _Hook("pylint", ("python",)),
    "pydocstyle": _Hook("pydocstyle", ("python",)),
    "bandit": _Hook("bandit", ("python",)),
    "mypy": _Hook("mypy", default_args=("--ignore-missing-imports", "--scripts-are-modules")),
    "pyright": _Hook("pyright"),
    "codespell": _Hook("codespell", ()),
    "yamllint": _Hook("yamllint", ("yaml",)),
}


def steps(arguments: Sequence[str], folder: Folder) -> list[Step] | None:
    """List the hooks that `pre-commit ARGUMENTS` runs."""
    settings = folder.yaml(FILE)
    if arguments[:1] != ["run"] or not settings:
        return None
    hooks = [
        (table(repo), table(hook))
        for repo in items(settings.get("repos"))
        for hook in items(table(repo).get("hooks"))
    ]
    named = [(repo, hook) for repo, hook in hooks if hook.get("id") in arguments[1:]]
    found, others = [], []
    for repo, hook in named or hooks:
        stages = strings(hook.get("stages") or settings.get("default_stages")) or ["commit"]
        if not named and not any(re.fullmatch("(pre-)?(commit|push)", each) for each in stages):
            continue
        if step := _step(repo, hook, settings, folder):
            found.append(step)
        else:
            others.append(str(hook.get("id")))
    if others:
        refusal = "only pre-commit itself can fetch and run these hooks"
        found.append(
            Step(command=f"pre-commit run {', '.join(others)}", source=FILE, refusal=refusal)
        )
    return found


def _step(repo: Table, hook: Table, settings: Table, folder: Folder) -> Step | None:
    name = str(hook.get("id"))
    step = Step(command="", source=FILE, label=name)
    added = needs_of_lines(strings(hook.get("additional_dependencies")), folder)
    if repo.get("repo") == "local":
        if hook.get("language") not in ("system", "script", "unsupported", "python"):
            return None
        command = " ".join([str(hook.get("entry")), *map(shlex.quote, strings(hook.get("args")))])
        # A hook that is not plainly something else is there to check.
        step = replace(step, label="lint" if "test" not in name else name, needs=added)
        return replace(step, command=_on_files(command, hook, (), settings))
    known, version = _KNOWN_HOOKS.get(name), _version(str(repo.get("rev")), folder)
    if not known or not version:
        return None
    args = strings(hook["args"]) if "args" in hook else known.default_args
    command = " ".join([f"{_TOOLS_FOLDER}/bin/{known.command}", *map(shlex.quote, args)])
    packages = " ".join([f"{known.command.split()[0]}=={version}", *added.packages])
    pip = f"{_TOOLS_FOLDER}/bin/pip"
    install = f"(test -e {pip} || python3 -m venv {_TOOLS_FOLDER}) && {pip} install -q {packages}"
    if name == "pyright":
        install += f" && {_TOOLS_FOLDER}/bin/pyright --version"  # Its first run downloads the rest.
    return replace(step, command=_on_files(command, hook, known.types, settings), install=install)


def _version(rev: str, folder: Folder) -> str | None:
    """Read `v1.2.3`, or the comment that `autoupdate --freeze` puts beside a commit's id."""
    frozen = re.search(rf"{re.escape(rev)}['\"]?\s+#\s*(?:frozen:\s*)?(\S+)", folder.text(FILE))
    versions = (
        re.fullmatch(r"v?(\d+\.[\w.]+)", each) for each in (rev, frozen[1] if frozen else "")
    )
    return next((found[1] for found in versions if found), None)


def _on_files(command: str, hook: Table, types: Sequence[str], settings: Table) -> str:
    """Give `command` the tracked files that the hook applies to, to check and not to rewrite."""
    command = as_check(command)
    if str(hook.get("pass_filenames")).lower() == "false":
        return command
    types = strings(hook.get("types_or")) or strings(hook.get("types")) or types
    patterns = [pattern for name in types for pattern in _PATTERNS.get(name, ())]
    parts = [shlex.join(["git", "ls-files", "-z", *patterns])]
    for key, grep in (("files", "grep -zE"), ("exclude", "grep -zvE")):
        for pattern in strings(settings.get(key)) + strings(hook.get(key)):
            parts.append(f"{grep} {shlex.quote(_for_grep(pattern))}")
    return " | ".join([*parts, f"xargs -0 {command}"])


def _for_grep(pattern: str) -> str:
    """Rewrite the parts of Python's regular expressions that such patterns use and grep lacks."""
    if pattern.lstrip().startswith("(?x)"):
        pattern = re.sub(r"\(\?x\)|\s#.*|\s", "", pattern)
    return pattern.strip().replace("(?:", "(").replace(r"\d", "[0-9]").replace(r"\/", "/")
