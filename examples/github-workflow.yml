# Copy to .github/workflows/upcanary.yml.
name: upcanary

on:
  # No path filter: a required check that does not run blocks the merge. Never use pull_request_target here,
  # because the job runs the servers that the pull request names.
  pull_request:
  merge_group:
  # A hosted server changes with no pull request at all. That is checked once `upcanary pin` has written a lock.
  schedule:
    - cron: "17 6 * * *"

permissions:
  contents: read

jobs:
  upcanary:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          # The servers get no token from the checkout, so the pull request's base is fetched here.
          persist-credentials: false
          fetch-depth: 0

      # Keep the launchers that your .mcp.json uses.
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          package-manager-cache: false
      - uses: astral-sh/setup-uv@v7

      - id: upcanary
        if: ${{ github.event_name != 'schedule' || hashFiles('.upcanary/lock.json') != '' }}
        uses: OWNER/upcanary@main # pin a commit
        with:
          command: ${{ github.event_name == 'schedule' && 'diff' || 'replay' }}
          config: .mcp.json
          # Writes are then compared too. A server that has no credentials here needs mode = "offline" in config.toml.
          sandbox: true

      - if: ${{ !cancelled() && steps.upcanary.outputs.reports }}
        uses: actions/upload-artifact@v6
        with:
          name: upcanary
          path: ${{ steps.upcanary.outputs.reports }}
