name: upcanary
description: Tells you whether you can upgrade an MCP server, by replaying your real calls against it.
branding:
  icon: check-circle
  color: yellow

inputs:
  command:
    description: replay or diff.
    default: replay
  name:
    description: The server to check. Without it, every configured server is checked.
    default: ""
  config:
    description: The client config, such as .mcp.json. Without it, the config is discovered.
    default: ""
  args:
    description: More arguments, split and quoted as in a shell. Nothing in them is expanded.
    default: ""
  working-directory:
    description: Where to run.
    default: .
  baseline-ref:
    description: >-
      The git revision whose client config names the old version, for replay. "" for none. By default the base of the
      pull request or the merge queue; for a push, the default branch as it was before.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || (github.event.before && github.ref_name != github.event.repository.default_branch && github.event.repository.default_branch) || github.event.before }}
  sandbox:
    description: true lets the Linux runner make sandboxes, and has replay send writes there too.
    default: "false"

outputs:
  verdict:
    description: safe, safe-with-notes, do-not-upgrade or unknown.
    value: ${{ steps.check.outputs.verdict }}
  exit-code:
    description: 0, 1, 2 or 3. The step fails unless it is 0.
    value: ${{ steps.check.outputs.exit-code }}
  reports:
    description: The folder with report.json, report.md, report.xml, report.sarif and report.html.
    value: ${{ steps.check.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    - id: install
      shell: bash
      env:
        BASE_PYTHON: ${{ steps.python.outputs.python-path }}
        SOURCE: ${{ github.action_path }}
      run: |
        # -I keeps modules in the repository under test from standing in for venv or pip.
        venv=$(mktemp -d "$RUNNER_TEMP/upcanary.XXXXXX")
        "$BASE_PYTHON" -I -m venv "$venv"
        python="$venv/bin/python"
        if [ "$RUNNER_OS" = Windows ]; then python="$venv/Scripts/python.exe"; fi
        "$python" -I -m pip install --quiet --disable-pip-version-check "$SOURCE"
        echo "python=$python" >> "$GITHUB_OUTPUT"

    - id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_PYTHON: ${{ steps.install.outputs.python }}
        ACTION_COMMAND: ${{ inputs.command }}
        ACTION_NAME: ${{ inputs.name }}
        ACTION_CONFIG: ${{ inputs.config }}
        ACTION_ARGS: ${{ inputs.args }}
        ACTION_BASELINE_REF: ${{ inputs.baseline-ref }}
        ACTION_SANDBOX: ${{ inputs.sandbox }}
      run: |
        python() { "$ACTION_PYTHON" -I -X utf8 "$@"; }
        finish() {
          printf 'verdict=%s\nexit-code=%s\nreports=%s\n' "$1" "$2" "$reports" >> "$GITHUB_OUTPUT"
          exit "$2"
        }
        refuse() { echo "::error title=upcanary::$1"; finish unknown 2; }
        commit() { git rev-parse --quiet --verify --end-of-options "$1^{commit}"; }
        fetch() {
          # --depth would make a full clone shallow.
          local options=(--quiet --no-tags)
          if [ "$(git rev-parse --is-shallow-repository)" = true ]; then options+=(--depth=1); fi
          git fetch "${options[@]}" --end-of-options origin "$1" && commit FETCH_HEAD
        }

        reports=$(mktemp -d "$RUNNER_TEMP/upcanary-reports.XXXXXX")
        case "$ACTION_COMMAND" in replay | diff) ;; *) refuse "The input 'command' must be replay or diff." ;; esac
        argv=("$ACTION_COMMAND")
        for extension in json md xml sarif html; do argv+=(--output "$reports/report.$extension"); done
        if [ -n "$ACTION_NAME" ]; then argv+=(--name "$ACTION_NAME"); fi
        if [ -n "$ACTION_CONFIG" ]; then argv+=(--config "$ACTION_CONFIG"); fi

        words=$(mktemp "$RUNNER_TEMP/upcanary-args.XXXXXX")
        python -c 'import os, shlex; print(end="".join(w + "\0" for w in shlex.split(os.environ["ACTION_ARGS"])))' \
          > "$words" 2> /dev/null || refuse "The input 'args' has an unclosed quote or ends in a backslash."
        while IFS= read -r -d '' word; do
          case "$word" in --) break ;; --baseline | --baseline=* | --url | --url=*) ACTION_BASELINE_REF= ;; esac
        done < "$words"

        case "$ACTION_SANDBOX" in
          true | True | TRUE)
            # Ubuntu keeps user namespaces from programs that have no AppArmor profile.
            switch=kernel.apparmor_restrict_unprivileged_userns
            if [ "$(sysctl -n "$switch" 2> /dev/null)" = 1 ] && ! sudo -n sysctl -q -w "$switch=0"; then
              echo "::warning title=upcanary::Cannot set $switch=0, which needs sudo without a password."
            fi
            if [ "$ACTION_COMMAND" = replay ]; then argv+=(--sandbox); fi
            ;;
          false | False | FALSE | "") ;;
          *) refuse "The input 'sandbox' must be true or false." ;;
        esac

        if [ "$ACTION_COMMAND" = replay ] && [ -n "$ACTION_BASELINE_REF" ]; then
          if base=$(commit "$ACTION_BASELINE_REF" || fetch "$ACTION_BASELINE_REF"); then
            argv+=(--baseline-ref "$base")
          else
            echo "::warning title=upcanary::Cannot fetch baseline-ref, so stale data may fail this run." \
              "Check out with fetch-depth: 0."
          fi
        fi

        while IFS= read -r -d '' word; do argv+=("$word"); done < "$words"

        code=0
        python -m upcanary "${argv[@]}" || code=$?
        verdict=$(python -c 'import json, sys; print(end=json.load(open(sys.argv[1]))["verdict"])' \
          "$reports/report.json" 2> /dev/null) || verdict=unknown
        finish "$verdict" "$code"
