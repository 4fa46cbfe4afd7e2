"""Changes and measurements for the tests of later reviews."""

import json

from gitteam.demo.script import call


def module(name, lines=40):
    return "".join(f"{name}_value_{n} = compute({n}, '{name}')\n" for n in range(1, lines + 1))


def sixty_files():
    """About 600,000 characters."""
    return {f"pkg/m{n:02}.py": module(f"m{n:02}", 270) for n in range(60)}


def finding(file, quote, problem="It is wrong.", severity="blocker", **fields):
    return {"severity": severity, "file": file, "quote": quote, "problem": problem, **fields}


def verdict(*findings, name=None, **fields):
    name = name or ("FIX FIRST" if findings else "SHIP")
    return call("Verdict", verdict=name, summary="Read.", findings=list(findings), **fields)


def characters_sent(model, action):
    """Count the whole body of each request that `action` makes."""
    before = len(model.requests)
    action()
    return sum(len(json.dumps(request.body)) for request in model.requests[before:])
