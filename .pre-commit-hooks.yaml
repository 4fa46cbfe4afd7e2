- id: gitteam-review
  name: gitteam review
  description: Review the commits that are being pushed, and stop the push unless they get SHIP.
  entry: gitteam review --pushed
  language: python
  stages: [pre-push]
  minimum_pre_commit_version: 3.2.0
  pass_filenames: false
  always_run: true
  verbose: true
