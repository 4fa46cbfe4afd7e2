name: gitteam review
description: Review pull requests, and have a team of coding agents act on /gitteam fix and do.
branding:
  icon: check-circle
  color: purple

inputs:
  anthropic-api-key:
    description: The key for Claude. Every key is empty for pull requests from forks.
    default: ""
  openai-api-key:
    description: The key for models whose names start with `openai:` or `openai-chat:`.
    default: ""
  gemini-api-key:
    description: The key for models whose names start with `gemini:`.
    default: ""
  claude-code-oauth-token:
    description: A token from `claude setup-token`, in place of a key. Claude Code is then installed.
    default: ""
  provider:
    description: anthropic, bedrock, vertex or foundry. A cloud's credentials come from the job's env.
    default: ""
  github-token:
    description: Needs the permissions that the jobs in templates/workflow.yml list.
    default: ${{ github.token }}
  pass-on:
    description: The verdicts that pass, separated by commas. No verdict never passes.
    default: SHIP
  lenses:
    description: A panel of roles separated by commas, such as reviewer,security.
    default: ""
  model:
    description: The model for reviewer roles that name none.
    default: ""
  budget-usd:
    description: The most to spend on one review or command.
    default: ""
  python:
    description: The interpreter to install gitteam with, 3.11 or newer.
    default: python3

outputs:
  verdict:
    description: SHIP, FIX FIRST or REWORK; empty when there is none.
    value: ${{ steps.review.outputs.verdict }}
  findings:
    description: How many findings there are.
    value: ${{ steps.review.outputs.findings }}
  cost-usd:
    description: What the review cost.
    value: ${{ steps.review.outputs.cost-usd }}
  unpriced-tokens:
    description: The tokens of models with no known price, which cost-usd leaves out.
    value: ${{ steps.review.outputs.unpriced-tokens }}
  json-file:
    description: The path of the whole review, as `gitteam review --json` prints it.
    value: ${{ steps.review.outputs.json-file }}

# The workspace may hold the pull request's files. Python runs elsewhere, and with -I, so that it
# imports none of them. Inputs go through `env`, since ${{ }} in a script would become shell words.
runs:
  using: composite
  steps:
    - id: install
      name: Install gitteam
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ inputs.python }}
        NEEDS_CLAUDE: ${{ inputs.claude-code-oauth-token != '' }}
      run: |
        if [ ! -e gitteam-venv/bin/gitteam ]; then
          "$PYTHON" -I -m venv gitteam-venv
          gitteam-venv/bin/python -I -m pip install --quiet --disable-pip-version-check \
            --constraint "$GITHUB_ACTION_PATH/constraints.txt" "${GITHUB_ACTION_PATH}[bedrock,vertex]"
        fi
        if [ "$NEEDS_CLAUDE" = true ] && ! command -v claude > /dev/null; then
          npm install --silent --prefix gitteam-claude @anthropic-ai/claude-code@2.1.358
        fi
    - id: review
      name: Run gitteam
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key || env.ANTHROPIC_API_KEY }}
        OPENAI_API_KEY: ${{ inputs.openai-api-key || env.OPENAI_API_KEY }}
        GEMINI_API_KEY: ${{ inputs.gemini-api-key || env.GEMINI_API_KEY }}
        CLAUDE_CODE_OAUTH_TOKEN: ${{ inputs.claude-code-oauth-token }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_PASS_ON: ${{ inputs.pass-on }}
        INPUT_LENSES: ${{ inputs.lenses }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_PROVIDER: ${{ inputs.provider }}
        INPUT_BUDGET_USD: ${{ inputs.budget-usd }}
      run: |
        if [ -d gitteam-claude ]; then PATH="$PATH:$PWD/gitteam-claude/node_modules/.bin"; fi
        exec gitteam-venv/bin/python -I -m gitteam.cli.action
