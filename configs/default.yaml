# The built-in defaults. Copy what you want to change into recrash.yaml, or pass --config FILE.
# Flags beat a repro, which beats the config. Paths are relative to this file.

# The store. With none, results/recrash under the current folder.
results:

# How `run` reports: table, json, junit, markdown or html.
format: table
# What gives exit code 1: unexpected, change or never.
fail_on: unexpected
# Print only if something changed or could not be run.
quiet: false

# Attempts at once. With none, one for each CPU, within a container's quota.
jobs:
# For a whole command, such as 2h. With none, `run` has no limit.
budget:

# For each repro that does not say otherwise:
timeout: 5m
# Resident memory of an attempt's whole process tree, such as 4GiB. With none, no limit.
memory:
# How to get stacks out of a dying process: auto, ptrace, core or output.
capture: auto
# Variables for every attempt.
env: {}
# A fixed number of attempts. With none, `sampling` decides.
attempts:

sampling:
  # If this many agree, stop. A repro that is expected to be flaky gets up to six times as many.
  min_attempts: 5
  # If they are mixed, go on to the first of these three:
  max_attempts: 300
  precision: 10% # half the width of the interval
  time_per_repro: 1m
  # Attempts in all when a change is suspected, within one more time_per_repro.
  on_suspicion: 100

# Resolve unpinned packages anew, and do not reuse their environment.
refresh: false
# How long to keep each attempt's evidence, such as 30d. With none, until `recrash prune`.
keep_evidence:
# Apprise URLs, told when something changed or could not be run. See docs/reference/nightly.md.
notify: []
# Your own rules for signatures. See docs/reference/signatures.md.
signatures:
