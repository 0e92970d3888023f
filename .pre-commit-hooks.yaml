- id: migrate-check
  name: migrate check
  description: Refuse a commit that leaves a MIOpen DB drifted, regressed or without evidence
  language: python
  entry: migrate check --staged
  pass_filenames: false
  # A filter on file names would miss deletions. An unrelated commit passes at once.
  always_run: true
