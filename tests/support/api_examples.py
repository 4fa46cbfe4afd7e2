"""Runs the Python examples of a manual page against the scripted model."""

import contextlib
import io
import itertools
import re

from gitteam.demo.script import reviewer, ship, teammate
from tests.support.team import submit, write


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def run_example(code, project, model):
    """Run the example in the project, where every change lands. Return what it printed."""
    project.commit({"second": "commit\n"})
    project.configure(ci="true")
    numbers = itertools.count()
    model.on(teammate(), lambda _: write(f"f{next(numbers)}") + submit(), repeat=True)
    model.on(reviewer(), ship("Good."), repeat=True)
    with contextlib.chdir(project.root), contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, {})
    return output.getvalue()
