import pytest

from gitteam.config import Config, load_template, parse_config
from gitteam.errors import GitteamError

CLEAN = 'ci = "make test"\nteammates = 2\nenv = ["A"]\nports = { postgres = 5432 }\n'


@pytest.mark.parametrize(
    "saved",
    [CLEAN.replace("\n", "\r\n"), "\ufeff" + CLEAN, f"\n\n{CLEAN}\n\n", CLEAN.rstrip()],
    ids=["crlf", "bom", "blank-lines", "no-final-newline"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    config = parse_config(saved.encode(), "config.toml")

    assert config == Config(ci="make test", teammates=2, env=("A",), ports={"postgres": 5432})
    assert config.host_ports == (5432,)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (b'ci = "x"\nteamates = 2\n', r"line 2: unknown key `teamates`.\sDid you mean `teammates`"),
        (b'CI = "x"\n', "Did you mean `ci`"),
        (b"\n\nci = make test\n", "not valid TOML.*line 3"),
        (b'ci = "x', "line 1"),
        (b"teammates = 0\n", "line 1: `teammates` cannot be 0.\nIt should be above 0"),
        (b"teammates = true\n", "valid integer"),
        (b"budget_usd = nan\n", "`budget_usd` cannot be nan"),
        (b'sandbox = "Docker"\n', "'bubblewrap', 'kernel', 'docker' or 'none'"),
        (b'network = "false"\n', "valid boolean"),
        (b'protect = "src/"\n', "valid array"),
        ('ci = "x"'.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, error):
    with pytest.raises(GitteamError, match=error):
        parse_config(text, "config.toml")


def test_flags_override_the_file_and_are_checked_like_it():
    config = parse_config(CLEAN.encode(), "config.toml")

    assert config.override(teammates=5, ci=None).teammates == 5
    assert config.override(ci=None).ci == "make test"
    with pytest.raises(GitteamError, match="`teammates` cannot be -1"):
        config.override(teammates=-1)


def test_a_projects_own_template_is_found_and_a_wrong_name_lists_the_others(project):
    project.write({".gitteam/teams/docs.toml": 'roles = ["writer"]\nteammates = 1\n'})

    assert load_template(project.root, "docs").members == ("lead", "user", "writer-1")
    with pytest.raises(GitteamError, match="Did you mean `docs`"):
        load_template(project.root, "doc")
