"""A real Ollama with a very small model, in a network namespace that has only loopback."""

import os
import subprocess
import time

import pytest

from tests.support.project import IN_NAMESPACE, ROOT, need

PROGRAM = ROOT / ".tools/ollama/bin/ollama"
WEIGHTS = ROOT / ".tools/small-model"
ADDRESS = "http://127.0.0.1:11434"
# Ollama offers tools only to a model whose template lists them and shows the form of a call.
MODELFILE = '''FROM %s
PARAMETER num_thread 1
PARAMETER num_ctx 256
PARAMETER num_predict 20
PARAMETER temperature 0
PARAMETER stop <|im_end|>
TEMPLATE """<|im_start|>system
Tools:{{ range .Tools }} {{ .Function.Name }}{{ end }}<|im_end|>
{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""
'''


@pytest.fixture
def ollama(home, tmp_path):
    """It serves the model `small` at ADDRESS."""
    need(PROGRAM.exists() and WEIGHTS.exists(), "Ollama and the model that .ci/run installs")
    if not IN_NAMESPACE:  # The test is about to start again, inside one.
        yield
        return
    (tmp_path / "Modelfile").write_text(MODELFILE % WEIGHTS.resolve())
    settings = {**os.environ, "OLLAMA_NO_CLOUD": "1"}
    with subprocess.Popen([PROGRAM, "serve"], env=settings, stderr=subprocess.DEVNULL) as server:
        try:
            while subprocess.run([PROGRAM, "list"], capture_output=True).returncode:
                assert server.poll() is None, "Ollama did not start"
                time.sleep(0.1)
            subprocess.run([PROGRAM, "create", "small"], cwd=tmp_path, check=True)
            yield
        finally:
            server.terminate()
