- id: migrate-check
  name: migrate check
  description: Refuse a commit that leaves a MIOpen DB drifted, regressed or without evidence
  language: python
  entry: migrate check --base HEAD
  pass_filenames: false
  files: '(^|/)(gfx[^/]*\.f?db(\.txt)?(\.bz2)?|migrate\.toml|migrations/[^/]*\.toml|gfx[^/]*/(ledger|changes|receipts)/.*)$'
