"""Writes docs/app.svg: a screenshot of the app while it watches the demo's team."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from gitteam.demo.replies import GOAL
from gitteam.demo.sample import create_sample, scripted_team
from gitteam.ui.app.app import TeamApp
from gitteam.ui.app.content import ScreenContent

OUTPUT = Path(__file__).with_name("app.svg")
SECONDS_PER_REPLY = 1.5


def is_worth_showing(content: ScreenContent | None) -> bool:
    """Return whether a change is back at the gate after its review, with CI already green."""
    if not content or "since" not in content.status.tasks:
        return False
    green = any(change.ci == "green" for change in content.status.view.gate)
    return green and content.status.tasks["since"].rounds > 1


async def screenshot(root: Path) -> str:
    with scripted_team(root, SECONDS_PER_REPLY) as team:
        app = TeamApp(team.paths, edit_task=lambda task_id: False)
        async with app.run_test(size=(118, 27)) as pilot:
            await pilot.press("tab")
            run = asyncio.create_task(team.run(GOAL))
            while not is_worth_showing(app.content):
                if run.done():
                    raise SystemExit(f"The demo ended before the screenshot: {run.result()}")
                await asyncio.sleep(0.1)
            await pilot.pause()
            svg = app.export_screenshot(title="gitteam demo (scripted model)", simplify=True)
            await run
    return svg


def self_contained(svg: str) -> str:
    """Remove the web font and the link that rich puts in."""
    plain = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", svg, flags=re.DOTALL)
    plain = plain.replace("Fira Code", "Menlo, 'DejaVu Sans Mono', Consolas")
    return "".join(f"{line.strip()}\n" for line in plain.splitlines() if line.strip())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GITTEAM_HOME"] = f"{scratch}/data"
        os.environ.pop("NO_COLOR", None)
        image = asyncio.run(screenshot(create_sample(Path(scratch, "expenses"))))
    OUTPUT.write_text(self_contained(image), "utf-8")
