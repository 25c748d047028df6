name: recrash
description: Stops a branch that adds a flaky test, or measures a suite every night.

inputs:
  command:
    description: The command that runs the tests, as a shell would split it.
    default: pytest
  mode:
    description: "`gate` tries to break the changed tests, and `nightly` measures them all."
    default: gate
  base:
    description: The ref that the gate compares with. By default, the pull request's base.
    default: ${{ github.base_ref || github.event.repository.default_branch }}
  flags:
    description: More flags for recrash, such as `--budget 5m --share localhost:5432`.
    default: ""
  working-directory:
    description: Where to run the command.
    default: .
  name:
    description: Names the uploaded page and the kept store. Each job of a matrix needs its own.
    default: recrash-${{ github.job }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false # the tests keep the job's own Python

    - name: Install recrash
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        MODE: ${{ inputs.mode }}
      run: |
        if [ "$MODE" != gate ] && [ "$MODE" != nightly ]; then
          echo "::error::mode must be gate or nightly"
          exit 2
        fi
        "$PYTHON" -m venv "$RUNNER_TEMP/recrash"
        "$RUNNER_TEMP/recrash/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        rm -f "$RUNNER_TEMP/recrash.html"

    - name: Try to break the changed tests
      if: inputs.mode == 'gate'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
        WORDS: ${{ inputs.flags }} -- ${{ inputs.command }}
      run: |
        eval "set -- $WORDS"
        "$RUNNER_TEMP/recrash/bin/recrash" explain --changed "$BASE" --fail-on cause \
          --results "$RUNNER_TEMP/recrash-store" --format html "$@" > "$RUNNER_TEMP/recrash.html"

    - if: inputs.mode == 'nightly'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/recrash-store
        key: ${{ inputs.name }}-store-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}-store-

    - name: Measure the tests
      if: inputs.mode == 'nightly'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        WORDS: ${{ inputs.flags }} -- ${{ inputs.command }}
      run: |
        eval "set -- $WORDS"
        recrash=$RUNNER_TEMP/recrash/bin/recrash store=$RUNNER_TEMP/recrash-store code=0
        "$recrash" run --fail-on change --results "$store" "$@" || code=$?
        "$recrash" report --results "$store" --format markdown >> "$GITHUB_STEP_SUMMARY" || true
        "$recrash" report --results "$store" --format html > "$RUNNER_TEMP/recrash.html" || true
        exit "$code"

    - if: always() && inputs.mode == 'nightly'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/recrash-store
        key: ${{ inputs.name }}-store-${{ github.run_id }}-${{ github.run_attempt }}

    - if: always()
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/recrash.html
        if-no-files-found: ignore
