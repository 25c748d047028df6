# For a job that nobody watches. docs/reference/nightly.md explains the setup; default.yaml has every key.
#   recrash run repros/ --config configs/nightly.yaml

# Speak, and exit with other than 0, only when something changed or could not be run.
quiet: true
fail_on: change

# The attempts go to the repros that are least settled, until this is spent.
budget: 4h
attempts: 20
sampling:
  on_suspicion: 100
  time_per_repro: 10m

# Meet each new release of an unpinned package on its first night.
refresh: true

# Older attempts are removed after each run. Their counts stay, and an example of each signature.
keep_evidence: 30d

# Apprise URLs. ${NAME} comes from the environment, which keeps tokens out of this file.
# notify:
#   - ${SLACK_WEBHOOK}
