# Flaky tests in released packages that do not depend on order. Their kinds and lines are
# model-labelled. `line` matches the source of a right place, and `with` lists what a suite needs.
# The first four are from IDoFT (see cases.yaml), or are their successors in these releases.
- package: pyswarms==1.1.0
  with:
  - pyyaml
  test: tests/optimizers/test_local_best.py::TestLocalBestOptimizer::test_obj_with_kwargs
  kind: draw
  line: np\.random\.
- package: tale==4.6
  test: tests/test_pubsub.py::TestPubsub::test_idletime
  kind: timing
  line: time\.time\(\) - self\.last_event
- package: runium==0.1.8
  test: tests/test_runium.py::test_start_in
  kind: timing
  line: time\.time\(\)
- package: runium==0.1.8
  test: tests/test_runium.py::test_loop_drift
  kind: timing
  line: time\.time\(\)
- package: leap_ec==0.4.0
  test: tests/test_selection.py::test_cyclic_selection
  kind: draw
  line: random\.shuffle\(saved\)
- package: python-louvain==0.15
  test: test_community.py::BestPartitionTest::test_girvan
  kind: draw
  line: val = random\.random\(\)|random_state\.shuffle\(randomized_items\)
- package: libensemble==0.5.1
  test: libensemble/tests/unit_tests/test_timer.py::test_timer
  kind: timing
  line: time\.sleep\(0\.5\)|time\.time\(\)|e1 <= 0\.6|total1 <= 1\.1|timer\.total <= 1\.1
  report: https://github.com/Libensemble/libensemble/issues/202
- package: Pebble==4.5.3
  test: test/test_pebble.py::TestWaitForThreads::test_waitforthreads_multiple
  kind: timing
  line: time\.sleep\(0\.1\)|time\.sleep\(value\)
- package: dateparser==1.1.0
  with:
  - parameterized
  - regex==2021.11.10
  - convertdate
  - hijri-converter
  test: tests/test_search.py::TestTranslateSearch::test_relative_base_setting_0_en
  kind: date
  line: datetime\.datetime\(202[03], 6, datetime\.datetime\.utcnow\(\)\.day
  report: https://github.com/scrapinghub/dateparser/issues/1053
- package: sybil==3.0.0
  test: tests/test_functional.py::test_unittest
  kind: listing order
  line: for path in sybil\.path\.glob\(
  report: https://github.com/simplistix/sybil/pull/35
- package: distlib==0.3.4
  test: tests/test_util.py::UtilTestCase::test_sequencer_basic
  kind: hash order
  line: for successor in successors|todo\.extend\(preds\)|setdefault\((succ|pred), set\(\)\)
  report: https://github.com/pypa/distlib/issues/161
