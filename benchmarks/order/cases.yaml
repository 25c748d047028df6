# Tests from IDoFT, the International Dataset of Flaky Tests (TestingResearchIllinois/idoft), whose
# contributors found and labelled them. The kinds here are those that plain pytest shows in these
# releases, on Python 3.8 with pytest 7.4.4; a test may be of other kinds too.
# `with` lists packages that a suite needs.
- package: ljson==0.5.4
  suite: test
  tests:
    test/test_ljson_mem.py::test_contains: victim
    test/test_ljson_mem.py::test_unique_check: twice
- package: logzero==1.7.0
  suite: tests
  tests:
    tests/test_json.py::test_json: victim twice
    tests/test_logzero.py::test_write_to_logfile_and_stderr: twice
- package: yamicache==0.6.0
  suite: tests
  tests:
    tests/test_class.py::test_cached: victim
    tests/test_collide.py::test_avoid_collision: twice
- package: lithoxyl==20.0.0
  suite: lithoxyl/tests
  tests:
    lithoxyl/tests/test_stats.py::test_acc_random: brittle
- package: parso==0.7.1
  suite: test/test_cache.py
  tests:
    test/test_cache.py::test_permission_error: twice
- package: terrascan==0.2.3
  suite: tests
  tests:
    tests/test_terrascan.py::test_success: victim
- package: knack==0.8.0rc2
  suite: tests
  with: [vcrpy]
  tests:
    tests/test_cli_scenarios.py::TestCLIScenarios::test_case_insensitive_command_path: victim
    tests/test_help.py::TestHelp::test_help_extra_params: victim
- package: python-openflow==2020.2
  suite: tests/unit/v0x04/test_controller2switch
  tests:
    tests/unit/v0x04/test_controller2switch/test_flow_mod.py::TestFlowMod::test_minimum_size: brittle
- package: zanna==0.3.1
  suite: tests
  tests:
    tests/test_decorators.py::TestDecorators::test_class_decorated: victim
- package: PyJsonFriendly==19.11.0
  suite: tests
  tests:
    tests/test_pyJsonFriendly.py::TestPyJsonFriendly::test_01: victim
- package: volux==0.9.17
  suite: tests
  tests:
    tests/test_operator.py::Test_operator::test_add_module: victim twice
    tests/test_operator.py::Test_operator::test_remove_missing_module: twice
- package: fanstatic-tools==0.2
  suite: fanstatic
  tests:
    fanstatic/test_core.py::test_convenience_clear_not_initialized: victim
    fanstatic/test_core.py::test_register_inclusion_renderer: twice
- package: PySyncDroid==1.1.0
  suite: tests
  tests:
    tests/test_sync.py::TestSync::test_do_sync: victim twice
- package: base10==0.6.3
  suite: base10/test
  tests:
    base10/test/test_helpers.py::TestMetricHelper::test_metric_helper_fields_exception: victim
- package: devtracker==0.1.0
  suite: devtracker
  tests:
    devtracker/test_devtracker.py::test_add_start: victim
    devtracker/test_devtracker.py::test_current_status: brittle
    devtracker/test_devtracker.py::test_end_time_total: victim
- package: parse_it==3.5.0
  suite: test
  tests:
    test/test_prase_it.py::BaseTests::test_envvar_defined_false: victim
    test/test_prase_it.py::BaseTests::test_parser_read_all_configuration_variables_raise_allowed_types_error: brittle
- package: joblib==0.17.0
  suite: joblib/test/test_memory.py
  tests:
    joblib/test/test_memory.py::test_argument_change: twice
