"""Sets up git filters."""

BRANCH = "gitteam/default/task/a"
ROT13 = "tr a-z n-za-m"


def use_filter(project, attributes=".gitattributes", **commands):
    project.write({attributes: "*.sec filter=x\n"})
    for key, command in commands.items():
        project.git("config", f"filter.x.{key}", command)
    project.git("add", "--all")
    project.git("commit", "--allow-empty", "-m", "Use a filter")


def break_bubblewrap(monkeypatch, tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/bwrap").symlink_to("/bin/false")
    monkeypatch.setenv("PATH", str(tmp_path / "broken"), prepend=":")
