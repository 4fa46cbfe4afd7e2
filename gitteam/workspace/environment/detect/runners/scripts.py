"""Looks inside make targets, package scripts and shell scripts, which the gate runs as they are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from gitteam.workspace.environment.detect.folder import Folder, joined
from gitteam.workspace.environment.detect.shell import option_values

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_RULE = re.compile(
    r"^([\w./% :-]*?[\w%]) *::?(?![=\w:])([^\n;]*);?(.*(?:\n(?:[ \t#].*|if.*|else|endif|$))*)", re.M
)
_VARIABLE = re.compile(r"^(?:export +)?(\w+) *[:?]?= *(.*)", re.MULTILINE)
_MAX_DEPTH = 5


@dataclass(frozen=True)
class Script:
    name: str
    text: str
    folder: Folder
    language: str = ""
    """If it is named `test`, it runs the tests of this language. `*` stands for all."""


def script_called(words: Sequence[str], folder: Folder) -> Script | None:
    """Find the script that a command runs. `words` start with the program's plain name."""
    program, *arguments = words
    if program in ("make", "gmake", "just"):
        return _recipe(program, arguments, folder)
    if program in PACKAGE_MANAGERS:
        return _package_script(arguments, folder)
    if program in ("run-s", "run-p", "npm-run-all"):
        names = package_scripts(folder)
        called = [n for n in names if any(fnmatchcase(n, each) for each in arguments)]
        return Script("", "\n".join(f"npm run {name}" for name in called), folder)
    if program in ("sh", "bash"):
        if inline := option_values(arguments, "-c", "-ec"):
            return Script("", inline[0], folder)
        program = next((word for word in arguments if word[:1] != "-"), "")
    text = folder.text(program) if program.endswith(".sh") or "/" in program else ""
    if text and (program.endswith(".sh") or re.match(r"#!.*sh\b", text)):
        return Script(program, text, folder)
    return None


def make_rules(
    folder: Folder, files: Sequence[str] = MAKEFILES
) -> dict[str, tuple[list[str], str]]:
    """Map each target to its prerequisites and its recipe, with plain variables filled in."""
    text = "\n".join(map(folder.text, files))
    text += "".join(
        f"\n{folder.text(name)}" for name in re.findall(r"^-?include +(\S+)", text, re.M)
    )
    text = re.sub(r"\\\n\s*", " ", text)
    variables = {"MAKE": "make", **dict(_VARIABLE.findall(text))}
    rules: dict[str, tuple[list[str], str]] = {}
    for targets, prerequisites, recipe in _RULE.findall(text):
        recipe = re.sub(r"^(\s*[@+-]*|if.*|else|endif)", "", recipe, flags=re.MULTILINE)
        for target in targets.split():
            before, lines = rules.get(target, ([], ""))
            needed = _filled_in(prerequisites.partition("#")[0], variables).split()
            rules[target] = (before + needed, f"{lines}\n{_filled_in(recipe, variables)}")
    return rules


def package_scripts(folder: Folder, manifest: str = "package.json") -> dict[str, str]:
    scripts = folder.json(manifest, "scripts").items()
    return {
        name: str(text) for name, text in scripts if text and "no test specified" not in str(text)
    }


def _filled_in(text: str, variables: dict[str, str]) -> str:
    for _ in range(_MAX_DEPTH):
        text = re.sub(
            r"(?<!\$)\$[({](\w+)[)}]",
            lambda found: variables.get(found[1], "")[:1000],
            text[:100_000],
        )
    return text.replace("$$", "$")


def _recipe(program: str, arguments: Sequence[str], folder: Folder) -> Script:
    directories = option_values(arguments, "-C", "--directory")
    folder = folder.at(joined(folder.name, "".join(directories[:1])))
    rules = make_rules(folder, ("justfile", "Justfile") if program == "just" else MAKEFILES)
    targets = [word for word in arguments if word[:1] != "-" and "=" not in word]
    targets = [each for each in targets if each not in directories and not each.isdigit()]
    name = " ".join(targets) or "build"
    targets = targets or [each for each in rules if not each.startswith(".")][:1]
    lines = []
    for target in targets:
        prerequisites, recipe = rules.get(target, ([], ""))
        targets += [each for each in prerequisites if each in rules and each not in targets]
        lines.append(recipe)
    return Script(name, "\n".join(reversed(lines)), folder, "*")


def _package_script(arguments: Sequence[str], folder: Folder) -> Script | None:
    directories = option_values(arguments, "--prefix", "--dir", "--cwd", "-C")
    folder = folder.at(joined(folder.name, "".join(directories[:1])))
    skipped = {*directories, *option_values(arguments, "--filter", "--workspace", "-w")}
    skipped |= {"run", "run-script", "workspaces", "foreach"}
    name = next((word for word in arguments if word[:1] != "-" and word not in skipped), "")
    manifests = ["package.json"]
    if {"-r", "--recursive", "--workspaces", "workspaces", "--filter"} & set(arguments):
        manifests = sorted(each for each in folder.tracked if each.endswith("/package.json"))
    names = (f"pre{name}", name, f"post{name}")
    defined = [package_scripts(folder, manifest) for manifest in manifests]
    lines = [
        scripts[each] for scripts in defined if name in scripts for each in names if each in scripts
    ]
    return Script(name, "\n".join(lines), folder, "node") if lines else None
