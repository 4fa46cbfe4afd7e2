import html
import json
import os
import re
import shutil
import subprocess

from gitteam import events as ev
from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.demo.script import fix_first, reviewer, ship
from gitteam.ui.report.graph import NODE_HEIGHT, lay_out
from gitteam.ui.report.markdown import render_markdown
from gitteam.ui.report.page import render_report
from gitteam.ui.report.timeline import CI, timelines
from tests.support.project import need
from tests.support.sample_events import HOSTILE, ci_finished, started, submitted, working, write_log
from tests.support.team import add_task, coder_of, make_team, submit, write

ATTACK = f"</title></pre></style>\"'><script>alert(1)</script>{HOSTILE}"
# It measures the report from outside, so the page under test is exactly what was written.
PROBE = """<iframe src="report.html" width="1200" height="900"></iframe><script>
onload = () => {
  const page = frames[0].document, all = query => [...page.querySelectorAll(query)];
  all("details").forEach(details => details.open = true);
  const box = element => element.getBoundingClientRect();
  const past = (a, b) => a.left < b.left - 12 || a.right > b.right + 12;
  const bars = lane => [...lane.querySelectorAll(".bar")].map(bar => bar.title);
  document.body.textContent = JSON.stringify({
    foreign: all("script, img, link, iframe, [src], [onerror], a[href]:not([href^='#'])").length,
    broken_links: all("a[href]").filter(a => !page.querySelector(a.getAttribute("href"))).length,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    lanes: all(".lane").map(lane => [lane.firstChild.textContent, bars(lane)]),
    stray_bars: all(".bar").filter(bar => past(box(bar), box(bar.parentNode))).length,
    nodes: all(".node").map(node => box(node).left),
    tasks: all("article").map(article => article.innerText),
  });
};</script>"""


def seen_in_chromium(folder):
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    need(chromium, "Chromium")
    (folder / "probe.html").write_text(PROBE)
    options = [
        *("--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"),
        *("--disable-component-update", "--disable-sync", "--allow-file-access-from-files"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}/profile"),
    ]
    if os.geteuid() == 0:
        options.append("--no-sandbox")
    command = [chromium, *options, "--dump-dom", (folder / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=180).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


async def test_the_report_of_a_real_run_is_complete_and_safe_in_a_browser(project, model, tmp_path):
    team = make_team(project, ci="cat *.txt; true")
    team.add_task(ATTACK, f"body-of-a. {ATTACK}", id="a", acceptance=[ATTACK])
    add_task(team, "b", after=["a"])
    model.on(coder_of("a"), *(write("a.txt", f"{n} {ATTACK}\n") + submit() for n in ("old", "new")))
    model.on(coder_of("b"), write("b.txt", "x" * 3000) + submit())
    model.on(reviewer(), fix_first("a.txt", "old", f"finding {ATTACK}"), ship(), repeat=True)
    assert (await team.run()).exit_code == 0
    project.gitteam("report", "--output", str(tmp_path / "report.html"))

    seen = seen_in_chromium(tmp_path)
    assert [seen[key] for key in ("foreign", "broken_links", "stray_bars", "overflows")] == [0] * 4
    lanes = dict(seen["lanes"])
    assert {"coder-1", "gate: CI", "gate: review"} <= lanes.keys()
    assert [title.partition(" (")[0] for title in lanes["gate: review"]] == [
        *("a FIX FIRST", "a SHIP", "b SHIP")
    ]
    assert seen["nodes"][0] < seen["nodes"][1]
    shown = ATTACK.partition("\x1b")[0]
    for text in f"+new {shown}", f"finding {shown}", f"\nnew {shown}", "SHIP", "green", "$":
        assert text in seen["tasks"][0]


def test_the_report_holds_no_secret(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key-of-no-known-shape")
    Board(project.paths).add(Task(id="a", title="Use the key a-key-of-no-known-shape"))
    base = project.git("rev-parse", "HEAD")
    Board(project.paths).apply("a", "edit", by="test", base=base)
    commit = project.commit({"key.pem": "second-line-of-a-private-key\n"})
    write_log(project.paths.events, submitted("a", commit=commit))
    assert "second-line" in render_report(project.paths)
    write_log(project.paths.events, ev.ChangeReturned(task_id="a", cause="secret", text=""))
    page = render_report(project.paths)
    assert "second-line" not in page
    assert "a-key-of" not in page


def test_the_leads_closing_words_are_shown_as_markdown_and_a_subagents_are_not(project):
    write_log(
        project.paths.events,
        started(),
        ev.AgentSaid(member="lead", text="# Done\n\n- **CSV** is in `export.py`"),
        ev.AgentSaid(member="lead", text="I searched everywhere.", subagent="explore"),
    )
    page = render_report(project.paths)
    assert "<h4>Done</h4>" in page
    assert "<li><strong>CSV</strong> is in <code>export.py</code></li>" in page
    assert "I searched" not in page


def test_markdown_runs_and_loads_nothing():
    page = render_markdown(
        "<img src=x onerror=alert(1)> ![a](https://example.invalid/a.png) [b](javascript:alert(1))"
        " [c](JaVaScRiPt&colon;x) [d](data:text/html,x) <file:///x> [e](//example.invalid) &#x202e;"
    )
    assert re.findall(r"<\w[^>]*>", page) == [
        *('<div class="markdown">', "<p>", '<a href="https://example.invalid/a.png">')
    ]
    assert "\u202e" not in page


def test_a_report_before_any_run_leaves_the_checkout_clean(project):
    with open(project.gitteam("report").stdout.strip()) as page:
        assert "No run yet" in page.read()
    assert project.git("status", "--porcelain") == ""
    assert "folder that exists" in project.gitteam("report", "-o", "no/r.html", expect=2).stderr


def test_parallel_ci_runs_get_their_own_rows_and_a_crash_ends_the_bars():
    crashed, resumed = timelines(
        [
            started(time=0),
            working("coder-1", "c", time=1, run="r1"),
            ev.CIStarted(task_id="a", candidate="", log="a", time=2, run="r1"),
            ev.CIStarted(task_id="b", candidate="", log="b", time=3, run="r1"),
            ci_finished("a", "red", log="a", time=5, run="r1"),
            started(time=900),
        ]
    )
    assert [[(b.caption, b.start, b.end) for b in row] for row in crashed.lanes[CI]] == [
        [("✗ a", 2, 5)],
        [("b", 3, 5)],
    ]
    assert (crashed.seconds, "coder-1" in resumed.lanes) == (5, False)


def test_a_graph_with_a_cycle_or_a_missing_task_is_still_drawn():
    waits = {"a": ("b",), "b": ("a",), "c": ("gone",)}
    graph = lay_out({name: Task(id=name, title="T", after=after) for name, after in waits.items()})
    assert (len(set(graph.positions.values())), len(graph.edges)) == (3, 2)
    assert graph.height > 3 * NODE_HEIGHT


def test_a_wait_is_labelled_with_what_was_awaited_at_the_time():
    waits = [
        working("coder-1", "a", state="waiting", detail=d, run="r1")
        for d in ("the gate", "approval")
    ]
    (row,) = timelines([started(run="r1"), *waits])[0].lanes["coder-1"]
    assert [bar.caption for bar in row] == ["awaits the gate", "awaits approval"]
