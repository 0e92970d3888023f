# Copy to .github/workflows/ on the default branch. It keeps one comment on each PR up to date with the report of
# db-check.yml. Its token can write, so it never checks out the PR, and only posts the report as text.
name: DB comment

on:
  workflow_run:
    workflows: [DB check]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

concurrency: db-comment-${{ github.event.workflow_run.head_repository.full_name }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: ${{ contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion) }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: migrate-report
          path: ${{ runner.temp }}/report
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      # The event names no PR for a fork. After a later push, none has this commit, and nothing is posted.
      - name: Find the PR
        id: pr
        env:
          GH_TOKEN: ${{ github.token }}
          HEAD: ${{ github.event.workflow_run.head_repository.owner.login }}:${{ github.event.workflow_run.head_branch }}
          SHA: ${{ github.event.workflow_run.head_sha }}
        run: |
          number=$(gh api -X GET "repos/$GITHUB_REPOSITORY/pulls" -f head="$HEAD" \
            --jq 'map(select(.head.sha == env.SHA))[0].number // empty')
          echo "number=$number" >> "$GITHUB_OUTPUT"
          if grep -qF '<!-- migrate: untouched -->' "$RUNNER_TEMP/report/migrate-report.md"; then
            echo "untouched=true" >> "$GITHUB_OUTPUT"
          fi
      - if: ${{ steps.pr.outputs.number }}
        uses: marocchino/sticky-pull-request-comment@v3
        with:
          header: migrate
          number: ${{ steps.pr.outputs.number }}
          path: ${{ runner.temp }}/report/migrate-report.md
          # A PR that has nothing to do with the DBs gets no new comment.
          only_update: ${{ steps.pr.outputs.untouched == 'true' }}
