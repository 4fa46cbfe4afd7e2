name: gitteam review
description: Review a pull request, comment on its lines and set the gitteam/review status.
branding:
  icon: check-circle
  color: purple

inputs:
  anthropic-api-key:
    description: The key for the model. It is empty for pull requests from forks.
    default: ""
  github-token:
    description: Needs contents read, pull-requests write and statuses write.
    default: ${{ github.token }}
  pass-on:
    description: The verdicts that pass, separated by commas. No verdict never passes.
    default: SHIP
  lenses:
    description: A panel of roles separated by commas, such as reviewer,security.
    default: ""
  model:
    description: The model for roles that name none.
    default: ""
  budget-usd:
    description: The most to spend on one review.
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
      run: |
        if [ ! -e gitteam-venv/bin/gitteam ]; then
          "$PYTHON" -I -m venv gitteam-venv
          gitteam-venv/bin/python -I -m pip install --quiet --disable-pip-version-check \
            --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        fi
    - id: review
      name: Review
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key || env.ANTHROPIC_API_KEY }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_PASS_ON: ${{ inputs.pass-on }}
        INPUT_LENSES: ${{ inputs.lenses }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_BUDGET_USD: ${{ inputs.budget-usd }}
      run: exec gitteam-venv/bin/python -I -m gitteam.github.action
