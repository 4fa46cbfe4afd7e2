# Reviews pull requests, and acts on `/gitteam fix` and `/gitteam do`. To finish setting it up:
#   - Below, replace OWNER/gitteam@main with the repository and commit that you take gitteam from.
#   - Add the repository secret ANTHROPIC_API_KEY, or OPENAI_API_KEY or GEMINI_API_KEY.
#   - To block merging, require the status `gitteam/review` (not a job) in the branch's rules.
#   - For `/gitteam do`, let GitHub Actions create pull requests, in the repository's settings.
name: gitteam

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, ready_for_review]
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]
  merge_group:

permissions:
  contents: read
  issues: read
  pull-requests: write
  statuses: write

jobs:
  report:
    # An edit matters only when it changes the base branch.
    if: >-
      github.event_name == 'merge_group' ||
      (github.event_name == 'pull_request' &&
      (github.event.action != 'edited' || github.event.changes.base)) ||
      ((github.event.issue.pull_request || github.event.pull_request) &&
      (startsWith(github.event.comment.body, '/gitteam review') ||
      startsWith(github.event.comment.body, '/gitteam answer') ||
      startsWith(github.event.comment.body, '/gitteam dismiss')))
    runs-on: ubuntu-latest
    timeout-minutes: 45
    concurrency:
      group: gitteam-${{ github.event.pull_request.number || github.event.issue.number || github.sha }}
      cancel-in-progress: ${{ github.event_name == 'pull_request' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/gitteam@main
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          openai-api-key: ${{ secrets.OPENAI_API_KEY }}
          gemini-api-key: ${{ secrets.GEMINI_API_KEY }}

  work:
    # gitteam checks that the commenter has write access, and makes its own clone.
    if: >-
      github.event_name == 'issue_comment' &&
      (startsWith(github.event.comment.body, '/gitteam fix') ||
      startsWith(github.event.comment.body, '/gitteam do'))
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: write
      issues: write
      pull-requests: write
    steps:
      - uses: OWNER/gitteam@main
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          openai-api-key: ${{ secrets.OPENAI_API_KEY }}
          gemini-api-key: ${{ secrets.GEMINI_API_KEY }}
