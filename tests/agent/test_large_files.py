"""The file tools on files with very many lines, and on patterns that could take for ever."""

from gitteam.demo.script import call

TEXT = "".join(f"line {number}\r\n" for number in range(1, 200_001))


async def test_read_and_grep_reach_the_end_of_a_large_file(bench):
    await bench.open_workspace({"data": TEXT})

    read = await bench.result(call("Read", file_path="data", offset=199_999))
    found = await bench.result(call("Grep", pattern="^line 200000$", context=1))
    last = await bench.result(call("Grep", pattern="line", offset=50_000))

    assert read == "199999\tline 199999\n200000\tline 200000"
    assert found == "data-199999-line 199999\ndata:200000:line 200000"
    assert last == "[The search stopped after 50,000 lines.]"


async def test_a_long_edit_keeps_the_files_line_ends(bench):
    workspace = await bench.open_workspace({"data": TEXT})
    old = TEXT[: TEXT.index("line 5000")].replace("\r\n", "\n")

    await bench.result(
        call("Edit", file_path="data", old_string=old, new_string=old.replace("line 77\n", "x\n"))
    )

    assert await workspace.read("data") == TEXT.replace("line 77\r\n", "x\r\n").encode()


async def test_a_glob_with_many_stars_ends(bench):
    await bench.open_workspace({"a" * 200: "", "a" * 100 + "b": ""})

    assert await bench.result(call("Glob", pattern="*a" * 40 + "*b")) == "a" * 100 + "b"
