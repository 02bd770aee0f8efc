# Copy to .github/workflows/outdated.yml. It needs no secrets: new releases run only in the sandbox.
name: outdated

on:
  schedule:
    - cron: "43 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  outdated:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # Keep Node if your .mcp.json has npm packages.
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          package-manager-cache: false
      - uses: astral-sh/setup-uv@v7

      - name: Install upcanary
        run: uv tool install git+https://github.com/OWNER/upcanary@main # pin a commit

      - name: Allow the sandbox's namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      # A cache cannot be changed, so each run saves its own and the next takes the newest.
      - uses: actions/cache/restore@v5
        with:
          path: ~/.cache/upcanary/verdicts
          key: upcanary-verdicts-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: upcanary-verdicts-

      - name: Check new releases
        run: >-
          upcanary outdated --config .mcp.json
          --output "$RUNNER_TEMP/outdated/report.json" --output "$RUNNER_TEMP/outdated/releases.atom"

      # A failing verdict is worth keeping too.
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: ~/.cache/upcanary/verdicts
          key: upcanary-verdicts-${{ github.run_id }}-${{ github.run_attempt }}

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: outdated
          path: ${{ runner.temp }}/outdated
