"""Valid inputs for each parser, which the fuzzer then changes."""

import json

TASK_FILES = (
    b'---\nversion: 1\nid: "a1"\ntitle: "Add it"\nstatus: "in_review"\nafter: ["b", "c"]\n'
    b'rounds: 2\ncreated: 1.5\ndecision: {"kind": "change", "text": "Why?", "subject": "abc"}\n'
    b"---\nThe body.\n",
    b"---\nid: 007\ntitle: 'Add: it'\nStatus: In Progress\nplan-first: yes\nacceptance:\n"
    b"  - one\n  - |\n    two\nscope: [src/, '*.md']  # comment\n---\n\n  The body.\n",
)
ROLE_FILES = (
    b"---\nname: API Tester\ndescription: Tests. Context: x\\nuser: y\n"
    b"tools: Read Grep, Bash(git diff:*), Edit(src/{a,b}/**)\nmaxTurns: 5\nmodel: inherit\n"
    b"---\nYou test.\n",
    b'---\nname: "a"\ndescription: |\n  Two\n  lines\ndisallowedTools: [Write, Edit]\n'
    b"background: true\nmcpServers:\n  - github\n  - db: &db\n      command: db\nhooks:\n"
    b"  PreToolUse:\n    - matcher: Bash\n      hooks: [{type: command, command: check}]\n"
    b"---\nYou work.\n",
)
TASK_LISTS = (
    b"# Plan\n\n- [ ] One\n  more text\n  - [x] Done\n> 1. [ ] Quoted\n```\n- [ ] code\n```\n"
    b"<!-- - [ ] hidden -->\n",
    b"# Implementation Plan\n\n- [x] 1. Set up\n- [-] 2. Send mail\n  - _Requirements: 1.1_\n"
    b"  - [ ] 2.1 Write it\n- [ ]* 3. Test mail\n",
    b"## Phase 1: Setup\n\n- [ ] T001 Create it\n- [ ] T002 [P] [US1] Add a model\n\n"
    b"## Phase 2: Core\n\n- [ ] T003 Use it (depends on T001, T001-T002)\n",
    b"---\nid: task-7\ntitle: Send mail\nstatus: To Do\ndependencies:\n  - task-6\nlabels: []\n"
    b"parent_task_id: task-1\n---\n\n## Description\n\nSend it.\n\n## Acceptance Criteria\n"
    b"<!-- AC:BEGIN -->\n- [ ] #1 It is sent\n- [x] #2 It is logged\n<!-- AC:END -->\n",
)
CONFIG_FILES = (
    b'ci = "make test"\nteammates = 3\nbudget_usd = 2.5\nprotect = ["a/", "*.sql"]\n'
    b"network = false\n[ports]\ndb = 5432\n",
)
PATCHES = (
    b"diff --git a/t b/t\n--- a/t\n+++ b/t\n@@ -1,4 +1,4 @@ class A:\n def test_a():\n"
    b'-    assert a() == 1\n+    pytest.skip("later")\n-it("works", () => {\n'
    b"+expect (1)\n@@ -9 +9,2 @@\n-#[test]\n+fail_under = 10\n+[tool.mypy]\n",
)
SECRET_FILES = (
    b'# note\nexport DB_PASSWORD=\'tin Lamp 88 rows #q\'\nA="x\\"y\nz" # c\n'
    b"URL=postgres://app:p%40ss-w0rd@db/app?token=abc123def456\n<key>a8Xk2Lq9Zp4Rt7Vw</key>\n",
    b'{"db": {"password": "blue \\u00e9 7"}, "env": [{"name": "TOKEN", "value": "open-sesame"}]}',
    b"db: &a\n  password: |\n    first part 1\nother: *a\nmachine x password open-sesame\n",
    b"-----BEGIN RSA " + b"PRIVATE KEY-----\n" + b"Qk9" * 21 + b"\n-----END RSA PRIVATE KEY-----\n",
    b"AKIA" + b"Q7" * 8 + b" ghp_" + b"a1" * 18 + b" sk-ant-" + b"a" * 20 + b" [redacted:0a1b2c3d]",
)
MESSAGES = (
    b"Fix it [skip ci]\n\nFixes: issue a/b#12, closes https://example.invalid/a/b/issues/3\n\n"
    b"Use `a` and @b \x1b[31m\n# ------ >8 ------\n\nSigned-off-by: A <a@b>\nGitteam-Task: x\n",
)

_CALL = {"type": "tool_use", "id": "c1", "name": "Read", "input": {"file_path": "a"}}
_RECORDS = (
    {"type": "start", "setup": {"model": "m", "system": "s", "tools": []}, "messages": []},
    {"type": "note", "id": "p1", "text": "Do it.", "reminder": False},
    {"type": "reply", "content": [{"type": "text", "text": "Yes."}, _CALL], "stop_reason": "x"},
    {"type": "result", "id": "c1", "text": "1\ta", "is_error": False, "ends_turn": True},
    {"type": "end", "outcome": {"ending": "tool", "text": "", "tool": "Read"}},
)
_SHARED = {"version": 1, "time": 1.5, "summary": "", "tokens": 5, "cost_usd": 0.1}
TRANSCRIPTS = ("".join(json.dumps(_SHARED | record) + "\n" for record in _RECORDS).encode(),)

COMMAND_LINES = (
    b'X=1 git push \'a b\' && echo "$(date) \\"x" 2>&1 | tee /dev/null; if a; then b; fi # c\n',
    b"sudo -u a env -i find . -exec sh -c 'eval git -C a push' {} + >out <<END\nit's\nEND\n",
)
COMMAND_OUTPUTS = (
    b"sh: 1: pnpm: not found\nKeyError: 'API_URL'\nPermissionError: [Errno 13] '/etc/a/b.txt'\n"
    b"connect ECONNREFUSED 127.0.0.1:5432\nCould not resolve host\n407 Proxy Authentication\n",
    b"=== 2 failed, 3 passed in 1.2s ===\nRan 2 tests in 0.1s\n\nOK (skipped=2)\n# pass 0\n"
    b"Tests: 1 skipped, 2 passed\nok  \tpkg\t0.1s\n  FAIL a.test.js\nTests run: 2, Skipped: 1\n",
)
# The first line of each is the name of the file in a project that the rest replaces.
PROJECT_FILES = (
    b".github/workflows/ci.yml\non: [push]\nenv: {A: b}\njobs:\n  test:\n    strategy:\n"
    b"      matrix: {python: ['3.11'], include: [{tox: lint}]}\n    steps:\n"
    b"      - uses: actions/checkout@v4\n      - run: |\n          pip install -e '.[test]' \\\n"
    b"            tox\n          # note\n          tox -e ${{ matrix.tox }} | tee log\n"
    b"      - run: make lint && npm test\n        working-directory: .\n",
    b".gitlab-ci.yml\n.base: &base\n  before_script: [pip install pytest]\n"
    b"test:\n  <<: *base\n  extends: .base\n  script:\n    - pytest -q\n",
    b"tox.ini\n[tox]\nenvlist = py{310,311}, lint\n[testenv]\ndeps =\n  pytest\n  py310: tomli\n"
    b"commands = pytest {posargs}\n[testenv:lint]\ndeps = {[testenv]deps}\ncommands = ruff check\n",
    b"noxfile.py\nimport nox\n@nox.session(python=['3.11'])\ndef tests(session):\n"
    b"    session.install('pytest')\n    session.run('pytest', *session.posargs)\n",
    b"Makefile\nPY ?= python\n.PHONY: test\ntest: lint\n\t@$(PY) -m pytest\nlint:\n\truff check\n",
    b'package.json\n{"packageManager": "pnpm@9.1.0", "workspaces": ["a/*"],'
    b' "scripts": {"test": "npm run lint && node --test", "lint": "eslint ."}}',
    b"pyproject.toml\n[project]\nname = 'a'\noptional-dependencies = {test = ['pytest>=8']}\n"
    b"[dependency-groups]\ndev = ['mypy', {include-group = 'dev'}]\n"
    b"[tool.hatch.envs.default]\ndependencies = ['pytest']\nscripts = {test = 'pytest {args}'}\n",
    b"setup.py\nsetup(extras_require={'test': ['pytest']}, tests_require=['mock'],\n)\n",
    b".pre-commit-config.yaml\nci: {}\nrepos:\n- repo: example.invalid/astral-sh/ruff-pre-commit\n"
    b"  rev: v0.5.0\n  hooks:\n  - id: ruff\n    exclude: (?x) ^a/ # b\n    args: [--fix]\n",
)
