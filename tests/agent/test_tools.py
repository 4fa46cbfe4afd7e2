import random

import pytest
from pydantic import BaseModel, Field

from gitteam.agent.base import Tool
from gitteam.agent.tools.editing import EditArguments, _edited
from gitteam.agent.tools.file_text import as_shown, decoded, in_format_of
from gitteam.agent.tools.schema import definition
from gitteam.demo.script import call
from gitteam.errors import GitteamError


def edit(old, new, **more):
    return call("Edit", file_path="f", old_string=old, new_string=new, **more)


def edited(data, old, new):
    text, _ = _edited(decoded(data), EditArguments(file_path="f", old_string=old, new_string=new))
    return text.encode(errors="surrogateescape")


async def test_read_pages_through_a_file_with_line_numbers(bench, project):
    project.commit({"f": "".join(f"line {n}\n" for n in range(1, 2501))})
    first = await bench.result(call("Read", file_path="f"))
    assert first.startswith("1\tline 1\n") and first.endswith("Go on with offset=2001.]")
    rest = await bench.result(call("Read", file_path=f"{project.root}/f", offset=2499))
    assert rest == "2499\tline 2499\n2500\tline 2500"
    assert "ends at line 2500" in await bench.refusal(call("Read", file_path="f", offset=9000))


async def test_read_copes_with_files_as_people_save_them(bench, project):
    project.commit(
        {"dos": b"\xef\xbb\xbfa\r\ncaf\xe9\x0c", "empty": "", "blob": b"\0\1", "wide": "x" * 10**6}
    )
    assert await bench.result(call("Read", file_path="dos")) == "1\ta\n2\tcaf\ufffd\x0c"
    assert "is empty" in await bench.result(call("Read", file_path="empty"))
    assert "binary" in await bench.refusal(call("Read", file_path="blob"))
    assert len(await bench.result(call("Read", file_path="wide"))) < 2100


async def test_grep_and_glob_take_claude_codes_arguments_and_are_bounded(bench):
    await bench.open_workspace({"a.py": "x\nTodo\ny\n", "b.txt": "todo\n" * 1000})
    options = {"-i": True, "-C": 1, "-n": True, "glob": "*.py"}
    found = await bench.result(call("Grep", pattern="todo", **options))
    assert "a.py:2:Todo" in found and "y" in found.splitlines()[-1] and "b.txt" not in found
    assert "750 more not shown" in await bench.result(call("Grep", pattern="todo"))
    names = call("Grep", pattern="todo", output_mode="files_with_matches")
    assert await bench.result(names) == "b.txt"
    assert await bench.result(call("Glob", pattern="**/*.py")) == "a.py"
    assert await bench.result(call("Glob", pattern="*.rs")) == "No matches."


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nB", b"a\r\nx\r\nB\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "A\r\nb", b"A\r\nb\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "a\nb\nC\nd", b"a\nb\r\nC\nd\r\n"),
        (b"\xef\xbb\xbfa\nb", "a", "A", b"\xef\xbb\xbfA\nb"),
        (b"caf\xe9\nx = 1\n", "x = 1", "x = 2", b"caf\xe9\nx = 2\n"),
        (b"caf\xe9 = 1\n", "caf\ufffd = 1", "my_caf\ufffd = 2", b"my_caf\xe9 = 2\n"),
        (b"a.*\\\nb", ".*\\\n", "\\1\\n", b"a\\1\\nb"),
    ],
)
def test_an_edit_keeps_every_other_byte(before, old, new, after):
    assert edited(before, old, new) == after


@pytest.mark.parametrize(
    ("stored", "content", "written"),
    [
        ("a\r\nb\r\n", "a\nx\n", "a\r\nx\r\n"),
        ("a\r\n", "a\r\nx\ny", "a\r\nx\r\ny"),
        ("\ufeffa\r\n", "b\n", "\ufeffb\r\n"),
        ("\ufeffa", "\ufeffb", "\ufeffb"),
        ("a\nb\r\n\nc\r\n\r\n", "a\nnew\nb\n\nc\n\n", "a\nnew\r\nb\r\n\nc\r\n\r\n"),
        ("a\rb\r", "a\nc\n", "a\rc\r"),
        ("", "a\r\nb\n", "a\r\nb\n"),
    ],
)
def test_a_write_keeps_line_ends_and_the_byte_order_mark(stored, content, written):
    assert in_format_of(stored, content) == written


async def test_write_and_edit_refuse_to_guess_an_encoding(bench):
    files = {"f": b"caf\xe9 = 1\n", "wide": "a\n".encode("utf-16"), "dos": b"\xef\xbb\xbfa\r\n"}
    workspace = await bench.open_workspace(files)
    blocks = await bench.results(
        edit("1", "\u00fc")
        + edit("= 1", "= caf\ufffd")
        + call("Write", file_path="f", content="cafe = 2\n")
        + call("Write", file_path="wide", content="b\n")
        + call("Edit", file_path="wide", old_string="a", new_string="b")
        + call("Write", file_path="dos", content="\u00fc\n")
    )
    causes = ["only ASCII", "only ASCII", "not UTF-8", "is UTF-16", "is UTF-16", "line ends"]
    for block, cause in zip(blocks, causes, strict=True):
        assert cause in block["content"]
    after = {name: await workspace.read(name) for name in files}
    assert after == files | {"dos": "\ufeff\u00fc\r\n".encode()}


def test_any_edit_of_what_read_shows_gives_what_the_model_meant():
    rng, made = random.Random(7), 0
    pieces = [b"a", b"b", b"c", b" ", b"\\", b"\n", b"\r\n", b"\xe9", "é".encode()]
    for _ in range(500):
        data = b"".join(rng.choices(pieces, k=30))
        shown, start = as_shown(decoded(data)), rng.randrange(20)
        old = shown[start : start + 8]
        new = old[:3] + rng.choice(["Z", "Z\nZ"]) + old[4:]
        if shown.count(old) == 1:
            assert as_shown(decoded(edited(data, old, new))) == shown.replace(old, new)
            made += 1
    assert made > 400


def test_an_edit_that_misses_says_how():
    with pytest.raises(GitteamError, match="line 2 differs only in white space"):
        edited(b"a\n\tif x:\n\t\tgo()\n", "    if x:\n        go()", "pass")
    with pytest.raises(GitteamError, match=r"2 times in f \(lines 1, 3\)"):
        edited(b"x\ny\nx\n", "x", "z")


async def test_write_and_edit_need_no_read_first_and_keep_the_run_bit(bench):
    workspace, written = await bench.open_workspace(), []
    await bench.results(
        call("Write", file_path=f"{workspace.root}/f", content="echo a a")
        + call("Bash", command="chmod +x f")
        + edit("a", "b", replace_all=True)
        + call("Write", file_path="new/folder/g", content=""),
        on_write=written.append,
    )
    assert await bench.result(call("Bash", command="./f; ls new/folder")) == "b b\ng"
    assert written == ["f", "f", "new/folder/g"]


async def test_file_tools_stay_inside_the_workspace(bench, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("private")
    await bench.open_workspace()
    await bench.result(call("Bash", command=f"ln -s {outside} link"))
    for path in ("../outside.txt", str(outside), "link"):
        calls = call("Read", file_path=path) + call("Write", file_path=path, content="x")
        for block in await bench.results(calls):
            assert block["is_error"] and "private" not in block["content"]
    assert outside.read_text() == "private"


async def test_bash_names_a_variable_that_the_sandbox_withheld(bench, monkeypatch):
    monkeypatch.setenv("SHOP_URL", "private")
    await bench.open_workspace()
    said = await bench.refusal(call("Bash", command="echo ${SHOP_URL:?where is the shop}"))
    assert 'env = ["SHOP_URL"]' in said and "private" not in said


async def test_bash_reports_failure_and_keeps_to_its_deadline_and_bounds(bench):
    await bench.open_workspace()
    assert await bench.refusal(call("Bash", command="echo no >&2; exit 3")) == "no\nExit code 3."
    assert "Timed out" in await bench.refusal(call("Bash", command="sleep 600", timeout=200))
    flood = await bench.result(call("Bash", command="seq 500000", description="Count"))
    assert len(flood) < 31_000 and flood.startswith("1\n") and flood.endswith("500000")
    bench.restart(command_timeout=0.2)
    assert "0.2 s" in await bench.refusal(call("Bash", command="sleep 600", timeout=10**9))


async def test_a_write_refusal_stops_writes_and_commands_but_not_reads(bench):
    await bench.open_workspace({"f": "a"})
    calls = edit("a", "b") + call("Bash", command="rm f") + call("Read", file_path="f")
    blocks = await bench.results(calls, write_refusal=lambda: "Plan first.")
    assert [block["content"] for block in blocks] == ["Plan first.", "Plan first.", "1\ta"]


async def test_without_a_workspace_nothing_can_write_or_run(bench, model):
    await bench.refusal(call("Bash", command="true"))
    assert not {"Write", "Edit", "Bash"} & set(model.requests[0].tools)


def test_a_schema_is_lean_but_keeps_a_field_named_title():
    class Part(BaseModel):
        title: str = Field(max_length=9, description="Short.")

    class Arguments(BaseModel):
        """Not for the model."""

        parts: list[Part] | None = None

    part = {
        "type": "object",
        "required": ["title"],
        "properties": {"title": {"type": "string", "description": "Short."}},
    }
    schema = definition(Tool("T", "", Arguments, None))["input_schema"]
    assert schema == {
        "type": "object",
        "properties": {"parts": {"type": "array", "items": part}},
    }
