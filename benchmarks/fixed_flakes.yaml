# Flaky tests that their maintainers fixed, each in a release from before the fix.
# THIS FILE HOLDS THE ANSWERS: do not read a round before its first try.
#
# `kind`, `cause` and `lines` are model-labelled, from the fix alone and before recrash ran. In
# rounds 1 to 5, nobody tried to make the tests fail. `inferred` marks a kind that the fix leaves
# open.
#
# Round 0 is not blind. The others were chosen by whether the test runs, never by its cause.
# Well-known repositories were taken in a fixed order. Each gave up to two of its newest commits
# whose subject speaks of a flaky test. Such a commit changes at most 60 lines of Python, and does
# more than skip or rerun the test. Its test is in a source distribution, runs on Linux within about
# 3 s, and needs no compiler and no network but loopback. Round 4 also leaves out commits whose
# subject limits the flake to PyPy or to free-threaded Python, which no case runs on.
# Round 5 leaves those out too, and those whose subject limits the flake to Windows or macOS, or
# whose fix changes nothing on CPython. It takes no project of an earlier round, and not click,
# filelock, httpcore, starlette, waitress, watchdog or werkzeug.
#
# lines:     Those of the release that the fix changed for this test, or beside which it put its
#            wait, seed or sort. Every line of a changed statement counts. Imports, comments and
#            mere tidying do not.
# cured_in:  A later release with the fix, where that really cures the test. Only some have one.
# with:      What the test needs, installed before the package.
# variables: Set for the installation and the test, mostly so that nothing is compiled.
# flags:     For pytest. `-o addopts=` drops a project's coverage, workers or list of all its tests.
# suite:     The tests among which one of the kind "test order" is run. From round 4 on, any case
#            has one if its fix shows that the flake needs other tests to have run.
# mechanical: The fix is a small mechanical edit: a wait, a seed, a sort, a higher limit, undoing
#            state, or a port. Marked from round 4 on.

- round: 0
  package: anyio==3.0.0
  cured_in: "3.0.1"
  python: '3.8'
  with: [pytest==6.2.5, trio==0.19.0, trustme==0.7.0, uvloop==0.16.0, pytest-mock==3.6.1]
  test: tests/test_from_thread.py::TestRunAsyncFromThread::test_run_sync_from_thread_pooling
  fix: agronholm/anyio@35858dcd08d2
  kind: missing wait
  cause: Threads are counted while a stopped worker is still ending.
  lines:
    tests/test_from_thread.py: [55, 56]

- round: 0
  package: anyio==4.6.0
  python: '3.11'
  with: [pytest==8.3.3, trio==0.26.2, trustme==1.2.1, uvloop==0.21.0, pytest-mock==3.17.0, psutil==7.2.2,
    exceptiongroup==1.3.2]
  test: tests/test_from_thread.py::TestBlockingPortal::test_start_task_soon_cancel_immediately[asyncio]
  fix: agronholm/anyio@b4441871b9bb
  kind: race
  cause: A future that is cancelled between its check and its callback cancels nothing.
  lines:
    src/anyio/from_thread.py: [206, 207, 208, 209, 216, 218, 219]

- round: 0
  package: anyio==4.13.0
  python: '3.12'
  with: [pytest==8.4.2, trio==0.35.0, trustme==1.2.1, uvloop==0.24.0, pytest-mock==3.17.0, psutil==7.2.2,
    blockbuster==1.5.29, exceptiongroup==1.3.2, truststore==0.10.5]
  test: tests/streams/test_tls.py::TestTLSListener::test_handshake_fail[asyncio]
  fix: agronholm/anyio@a7e7e7b98941
  kind: deadline
  cause: A slow step makes asyncio log a record that the test counts.
  lines:
    tests/streams/test_tls.py: [440, 441]

- round: 0
  package: networkx==3.4.2
  python: '3.12'
  with: [pytest==8.4.2, numpy==2.1.3, scipy==1.14.1]
  test: networkx/generators/tests/test_expanders.py::test_maybe_regular_expander[4-10]
  fix: networkx/networkx@d9e78f835a81
  kind: draw
  cause: A rare draw uses up all the retries.
  lines:
    networkx/generators/tests/test_expanders.py: [67]

- round: 0
  package: urllib3==2.1.0
  python: '3.11'
  with: [pytest==7.4.4, tornado==6.3.3, trustme==1.1.0, pytest-timeout==2.4.0, PySocks==1.7.1]
  test: test/with_dummyserver/test_socketlevel.py::TestContentFraming::test_chunked_specified[generator-POST-True]
  fix: urllib3/urllib3@d32e1fcee8d9
  kind: deadline
  cause: The test's server stops reading after a fixed time.
  lines:
    test/with_dummyserver/test_socketlevel.py: [2253, 2254, 2255, 2257, 2258]

- round: 1
  package: aiohttp==3.14.3
  python: '3.12'
  with: [pytest==8.4.2, pytest-mock==3.17.0, trustme==1.2.1, blockbuster==1.5.29, freezegun==1.5.5,
    pytest-timeout==2.4.0, isal==1.9.1, zlib-ng==1.1.0, brotli==1.2.1, coverage==7.10.7]
  variables: {AIOHTTP_NO_EXTENSIONS: '1'}
  flags: [-o, addopts=]
  test: tests/test_helpers.py::test_when_timeout_smaller_second[pyloop]
  fix: aio-libs/aiohttp@79b5f5fa5bec
  kind: deadline
  cause: Two readings of the clock must be within 1 ms of each other.
  lines:
    tests/test_helpers.py: [446, 453]

- round: 1
  package: aiohttp==3.13.5
  python: '3.12'
  with: [pytest==8.4.2, pytest-mock==3.17.0, trustme==1.2.1, blockbuster==1.5.29, freezegun==1.5.5,
    isal==1.9.1, zlib-ng==1.1.0, brotli==1.2.1]
  variables: {AIOHTTP_NO_EXTENSIONS: '1'}
  flags: [-o, addopts=]
  test: tests/test_run_app.py::TestShutdown::test_shutdown_handler_cancellation_suppressed
  fix: aio-libs/aiohttp@b26cfbff865f
  kind: missing wait
  cause: A sleep stands in for waiting until the handler has been cancelled.
  lines:
    tests/test_run_app.py: [1282]

- round: 1
  package: sentry-sdk==2.66.0
  python: '3.12'
  with: [pytest==8.4.2, pytest-asyncio==1.5.0, pytest-localserver==0.10.0.post0, pytest-forked==1.7.5,
    jsonschema==4.26.0, brotli==1.2.1]
  variables: {SENTRY_RELEASE: '1'}
  flags: [-o, addopts=]
  suite: tests/tracing/test_decorator.py
  test: tests/tracing/test_decorator.py::test_trace_decorator_async_no_trx
  fix: getsentry/sentry-python@dfe242e79f07
  kind: test order
  inferred: true
  cause: Something that another test left running also calls the mocked, shared logger.
  lines:
    tests/tracing/test_decorator.py: [80, 81, 82, 83, 84]

- round: 1
  package: sentry-sdk==2.65.0
  python: '3.12'
  with: [pytest==8.4.2, pytest-asyncio==1.5.0, pytest-localserver==0.10.0.post0, pytest-forked==1.7.5,
    jsonschema==4.26.0, brotli==1.2.1]
  flags: [-o, addopts=]
  test: tests/integrations/logging/test_logging.py::test_logging_captured_warnings
  fix: getsentry/sentry-python@baa423fa766a
  kind: garbage warning
  inferred: true
  cause: A stray warning from what other tests left is counted with the expected one.
  lines:
    tests/integrations/logging/test_logging.py: [227, 228]

- round: 1
  package: arrow==0.15.6
  cured_in: "0.15.7"
  python: '3.8'
  with: [pytest==7.4.4, pytest-mock==3.14.1, pytz==2026.6, simplejson==4.3.0, dateparser==1.2.2]
  flags: [-o, addopts=]
  test: tests/test_arrow.py::TestArrowHumanize::test_days
  fix: arrow-py/arrow@68ec9286d7e7
  kind: deadline
  cause: Time that passes after the fixture's reading of the clock takes a day off the answer.
  lines:
    tests/test_arrow.py: [1541, 1544, 1547]

- round: 1
  package: zeroconf==0.148.0
  python: '3.12'
  with: [pytest==8.4.2, pytest-asyncio==1.2.0, pytest-timeout==2.4.0]
  variables: {SKIP_CYTHON: '1'}
  flags: [-o, addopts=]
  test: tests/utils/test_asyncio.py::test_run_coro_with_timeout
  fix: python-zeroconf/python-zeroconf@277f80da2c0f
  kind: missing wait
  cause: The check can come before the coroutine has made its task.
  lines:
    tests/utils/test_asyncio.py: [129, 130, 134, 137, 139]

- round: 1
  package: jupyter-client==8.7.0
  python: '3.12'
  with: [pytest==8.4.2, ipykernel==6.30.1, pytest-jupyter==0.11.0, pytest-timeout==2.4.0]
  test: tests/test_client.py::TestKernelClient::test_history
  fix: jupyter/jupyter_client@0bce36fb216d
  kind: missing wait
  cause: A second request is sent while the reply to the first is unread.
  lines:
    tests/test_client.py: [52, 53]

- round: 1
  package: opentelemetry-sdk==1.25.0
  python: '3.11'
  with: [pytest==7.4.4, opentelemetry-test-utils==0.46b0, flaky==3.8.1]
  test: tests/trace/export/test_export.py::TestBatchSpanProcessor::test_batch_span_processor_reset_timeout
  fix: open-telemetry/opentelemetry-python@4febd337b019
  kind: missing wait
  cause: A short sleep stands in for waiting for the worker thread's next round.
  lines:
    tests/trace/export/test_export.py: [516]

- round: 1
  package: kafka-python==1.4.5
  cured_in: "1.4.7"
  python: '3.7'
  with: [pytest==7.4.4, pytest-mock==3.11.1, mock==5.2.0]
  test: test/test_conn.py::test_connection_delay
  fix: dpkp/kafka-python@d032844ad945
  kind: deadline
  cause: Less than half a millisecond may pass between two readings of the clock.
  lines:
    test/test_conn.py: [83, 84]

- round: 1
  package: s3transfer==0.2.1
  python: '3.7'
  with: [pytest==7.4.4, mock==5.2.0, nose==1.3.7]
  test: tests/unit/test_futures.py::TestBoundedExecutor::test_executor_clears_capacity_on_done_tasks
  fix: boto/s3transfer@a9e77ba3244c
  kind: race
  cause: If the task ends early, the test's callback runs beside the one that frees its slot.
  lines:
    tests/unit/test_futures.py: [500]

- round: 2
  package: cattrs==25.2.0
  python: '3.12'
  with: [pytest==8.4.2, hypothesis==6.179.0, pytest-benchmark==5.3.1]
  test: tests/test_baseconverter.py::test_310_union_field_roundtrip
  fix: python-attrs/cattrs@5a1bb1a598ca
  kind: draw
  inferred: true
  cause: So many drawn examples are rejected that Hypothesis's health check can fail.
  lines:
    tests/test_baseconverter.py: [144, 145, 146, 147, 148, 149, 150, 151, 152, 153, 154, 161]

- round: 2
  package: google-api-core==2.28.1
  python: '3.12'
  with: [pytest==8.4.2, grpcio==1.86.1, grpcio-status==1.86.1]
  test: tests/unit/gapic/test_routing_header.py::test__urlencode_param_caching_performance
  fix: googleapis/python-api-core@93404080f853
  kind: deadline
  cause: A cached call must take a tenth of the time of a call that is already tiny.
  lines:
    tests/unit/gapic/test_routing_header.py: [93, 94]

- round: 2
  package: pymodbus==2.5.2
  cured_in: "2.5.3"
  python: '3.8'
  with: [pytest==7.4.4, asynctest==0.13.0, mock==5.2.0, pyserial-asyncio==0.6, twisted==25.5.0,
    six==1.17.0, setuptools==75.3.4, wheel==0.45.1]
  variables: {PIP_NO_BUILD_ISOLATION: '0'}
  test: test/test_server_asyncio.py::AsyncioServerTest::testTcpServerConnectionLost
  fix: pymodbus-dev/pymodbus@8eaf3ac858b7
  kind: missing wait
  cause: A sleep stands in for waiting until the server has dropped the connection.
  lines:
    test/test_server_asyncio.py: [226, 227]

- round: 2
  package: tox==4.35.0
  python: '3.12'
  with: [pytest==8.4.2, pytest-mock==3.17.0, pytest-xdist==3.9.0, time-machine==3.6.0, devpi-process==1.3.3,
    re-assert==1.1.0, flaky==3.8.1, pytest-timeout==2.4.0, distlib==0.4.5, build==1.6.1, setuptools==84.2.1]
  test: tests/util/test_spinner.py::test_spinner_disabled
  fix: tox-dev/tox@f9deb2cf0195
  kind: deadline
  cause: The printed duration must round to zero.
  lines:
    tests/util/test_spinner.py: [46]

- round: 2
  package: mcp==1.27.2
  python: '3.12'
  with: [pytest==8.4.2, pydantic==2.14.4, anyio==4.17.0]
  flags: [-o, addopts=]
  test: tests/issues/test_1363_race_condition_streamable_http.py::test_race_condition_invalid_accept_headers
  fix: modelcontextprotocol/python-sdk@ddb7b78ef4db
  kind: missing wait
  cause: A sleep stands in for waiting until the server's thread is ready.
  lines:
    tests/issues/test_1363_race_condition_streamable_http.py: [138]

- round: 2
  package: mcp==1.19.0
  python: '3.12'
  with: [pytest==8.4.2, pydantic==2.11.7]
  flags: [-o, addopts=]
  test: tests/issues/test_88_random_error.py::test_notification_validation_error
  fix: modelcontextprotocol/python-sdk@c44e68f766bb
  kind: deadline
  cause: A limit of 50 ms also holds for the requests that should succeed.
  lines:
    tests/issues/test_88_random_error.py: [86, 90, 96, 104]

- round: 2
  package: sh==1.14.2
  python: '3.9'
  with: [pytest==7.4.4]
  test: test.py::FunctionalTests::test_general_signal
  fix: amoffat/sh@978e29d0ebb2
  kind: race
  inferred: true
  cause: The child's signal handler prints, and the signal can come while the child is printing.
  lines:
    test.py: [1524, 1548]

- round: 2
  package: sympy==1.5.1
  python: '3.8'
  with: [pytest==5.4.3]
  flags: [--runxfail]
  test: sympy/integrals/tests/test_heurisch.py::test_pmint_erf
  fix: sympy/sympy@fd8ff9fbe295
  kind: unordered collection
  cause: The form of the integral depends on the order in which sets are read.
  lines:
    sympy/integrals/heurisch.py: [583, 585, 656, 661]

- round: 2
  package: sphinx==7.2.6
  python: '3.11'
  with: [pytest==7.4.4, html5lib==1.1, filelock==4.7.0]
  test: tests/test_build_linkcheck.py::test_linkcheck_exclude_documents
  fix: sphinx-doc/sphinx@0ef96a7d52b9
  kind: race
  inferred: true
  cause: Worker threads report in either order, and the test expects one.
  lines:
    tests/test_build_linkcheck.py: [972, 973, 974, 975, 976, 977, 978, 979, 980, 981, 982, 983,
      984, 985, 986, 987, 988, 989]

- round: 2
  package: pyopenssl==17.1.0
  python: '3.7'
  with: [pytest==7.4.4, flaky==3.8.1, pretend==1.0.9, cryptography==2.8]
  test: tests/test_crypto.py::TestX509::test_gmtime_adj_notBefore
  fix: pyca/pyopenssl@e466bc917e07
  kind: clock resolution
  inferred: true
  cause: OpenSSL's whole seconds are compared with Python's finer clock, with no slack.
  lines:
    tests/test_crypto.py: [1629]

- round: 3
  package: sqlglot==25.16.1
  python: '3.11'
  with: [pytest==7.4.4]
  test: tests/test_generator.py::TestGenerator::test_generate_nested_binary
  fix: tobymao/sqlglot@dec4e1569ff7
  kind: deadline
  cause: Parsing and printing a long query must take at most 0.1 s.
  lines:
    tests/test_generator.py: [49, 51, 52, 53]

- round: 3
  package: streamlink==7.3.0
  python: '3.12'
  with: [pytest==8.4.2, pytest-trio==0.8.0, freezegun==1.5.5, requests-mock==1.12.1]
  test: tests/stream/hls/test_hls.py::TestHLSStreamWorker::test_segment_queue_timing_threshold_reached_min
  fix: streamlink/streamlink@7ed5489904aa
  kind: missing wait
  cause: The log is checked before the worker thread has written its warning.
  lines:
    tests/stream/hls/test_hls.py: [435, 437]

- round: 3
  package: streamlink==6.10.0
  python: '3.12'
  with: [pytest==8.3.3, pytest-trio==0.8.0, freezegun==1.5.5, requests-mock==1.12.1]
  test: tests/utils/test_named_pipe.py::TestNamedPipePosix::test_named_pipe
  fix: streamlink/streamlink@b788b1e4467a
  kind: missing wait
  cause: A thread that has signalled its last step is expected to have ended.
  lines:
    tests/utils/test_named_pipe.py: [133, 134, 136]

- round: 3
  package: aiosmtpd==1.2
  python: '3.8'
  with: [pytest==7.4.4]
  test: aiosmtpd/tests/test_main.py::TestMain::test_debug_0
  fix: aio-libs/aiosmtpd@602e6fd6c80e
  kind: deadline
  cause: The loop is stopped after 0.1 s, even if the server is still starting.
  lines:
    aiosmtpd/tests/test_main.py: [55]

- round: 3
  package: fonttools==4.62.1
  python: '3.12'
  with: [pytest==8.4.2]
  test: Tests/feaLib/variableScalar_test.py::test_deprecated_add_to_variation_store
  fix: fonttools/fonttools@74c193fec73b
  kind: garbage warning
  inferred: true
  cause: Every kind of warning is recorded, so a stray one spoils the count.
  lines:
    Tests/feaLib/variableScalar_test.py: [161, 164]

- round: 3
  package: fonttools==3.42.0
  python: '3.7'
  with: [pytest==4.6.11, brotli==1.2.1]
  suite: Tests/ttLib/woff2_test.py
  test: Tests/ttLib/woff2_test.py::WOFF2ReaderTTFTest::test_reconstruct_loca
  fix: fonttools/fonttools@9af92fdb4177
  kind: test order
  cause: It needs a table of the shared font that only an earlier test compiles.
  lines:
    Tests/ttLib/woff2_test.py: [147, 148]

- round: 3
  package: flask==2.0.2
  python: '3.9'
  with: [pytest==7.4.4, werkzeug==2.0.2, click==8.0.3]
  test: tests/test_cli.py::test_lazy_load_error
  fix: pallets/flask@6d65595a3c0a
  kind: missing wait
  cause: The error is asked for before the loading thread has stored it.
  lines:
    tests/test_cli.py: [336, 337]

- round: 3
  package: twisted==22.10.0
  python: '3.10'
  with: [pytest==7.4.4, pyhamcrest==2.1.0]
  test: src/twisted/test/test_twistd.py::UnixApplicationRunnerStartApplicationTests::test_setUidSameAsCurrentUid
  fix: twisted/twisted@72ab9f47c481
  kind: garbage warning
  inferred: true
  cause: A stray warning from before the test is counted with the expected one.
  lines:
    src/twisted/test/test_twistd.py: [1017]

- round: 3
  package: loky==3.0.0
  python: '3.9'
  with: [pytest==7.4.4, psutil==7.2.2]
  test: tests/test_process_executor_loky.py::TestsProcessPoolLokyShutdown::test_processes_crash_handling_after_executor_gc
  fix: joblib/loky@8e904983068d
  kind: deadline
  cause: The workers get only 2 s to end.
  lines:
    tests/_test_process_executor.py: [273]

- round: 3
  package: loky==3.0.0
  python: '3.9'
  with: [pytest==7.4.4, psutil==7.2.2]
  test: tests/test_loky_backend.py::TestLokyBackend::test_terminate
  fix: joblib/loky@f7a1992dc5f7
  kind: deadline
  cause: Joining a terminated process must take almost no time.
  lines:
    tests/test_loky_backend.py: [367]

- round: 4
  package: pytest==6.0.2
  python: '3.8'
  with: [attrs==20.1.0]
  test: testing/logging/test_reporting.py::test_collection_collect_only_live_logging[-q]
  fix: pytest-dev/pytest@b47b488e3dca
  kind: deadline
  mechanical: true
  cause: The pattern for the inner run's summary fits only a duration under 2 s.
  lines:
    testing/logging/test_reporting.py: [899, 900, 901, 902, 903, 904]

- round: 4
  package: pytest==5.3.5
  python: '3.8'
  with: [attrs==19.3.0]
  test: testing/test_faulthandler.py::test_timeout[True]
  fix: pytest-dev/pytest@81a9df6ed1ce
  kind: missing wait
  mechanical: true
  cause: A sleep in the child's test stands in for waiting until the watchdog has dumped its stack.
  lines:
    testing/test_faulthandler.py: [57, 58, 59, 60, 61, 62, 63]

- round: 4
  package: trio==0.15.1
  cured_in: "0.16.0"
  python: '3.8'
  with: [pytest==5.4.3, attrs==19.3.0]
  flags: [-W, error]
  suite: trio/tests/test_threads.py
  test: trio/tests/test_threads.py::test_run_in_worker_thread_abandoned
  fix: python-trio/trio@5cfce026f87c
  kind: garbage warning
  cause: A warning about other tests' garbage is printed while the test expects no output.
  lines:
    trio/tests/test_threads.py: [271]

- round: 4
  package: trio==0.15.1
  cured_in: "0.16.0"
  python: '3.8'
  with: [pytest==5.4.3, attrs==19.3.0]
  test: trio/tests/test_subprocess.py::test_basic
  fix: python-trio/trio@853bd3436e00
  kind: race
  cause: The child can end before the checks that it is still running.
  lines:
    trio/tests/test_subprocess.py: [47, 48, 49, 50]

- round: 4
  package: dask==2026.3.0
  python: '3.12'
  with: [pytest==8.4.2, pytest-timeout==2.4.0, numpy==2.3.5, pandas==2.3.3, pyarrow==22.0.0]
  flags: [-o, addopts=]
  test: dask/tests/test_threaded.py::test_interrupt
  fix: dask/dask@b3f266a45a7b
  kind: missing wait
  inferred: true
  cause: The interrupt is sent once one task runs, while others may still be starting.
  lines:
    dask/tests/test_threaded.py: [168, 169, 171, 172, 173, 175, 176, 179, 180, 182, 183, 187, 189,
      190, 191]

- round: 4
  package: dask==2026.3.0
  cured_in: "2026.6.0"
  python: '3.12'
  with: [pytest==8.4.2, pytest-timeout==2.4.0, numpy==2.3.5, pandas==2.3.3, pyarrow==22.0.0]
  flags: [-o, addopts=]
  test: dask/dataframe/tests/test_dataframe.py::test_ffill_bfill
  fix: dask/dask@b05bd6947454
  kind: draw
  mechanical: true
  cause: The frame's missing values are drawn with no seed, and a rare draw cannot be filled.
  lines:
    dask/_pandas_compat.py: [51]

- round: 4
  package: textual==6.6.0
  cured_in: "6.10.0"
  python: '3.12'
  with: [pytest==8.4.2, pytest-asyncio==1.2.0, pytest-textual-snapshot==1.1.0, syrupy==4.8.0,
    rich==14.2.0, pygments==2.19.2]
  test: tests/snapshot_tests/test_snapshots.py::test_focus_on_click
  fix: Textualize/textual@0279f1705b66
  kind: deadline
  cause: The screenshot must be taken within the 0.2 s for which a clicked button looks pressed.
  lines:
    tests/snapshot_tests/test_snapshots.py: [4760, 4761]

- round: 4
  package: textual==6.1.0
  python: '3.12'
  with: [pytest==8.4.2, pytest-asyncio==1.2.0, rich==14.2.0, pygments==2.19.2]
  test: tests/test_modal.py::test_modal_pop_screen
  fix: Textualize/textual@606a1686f622
  kind: missing wait
  mechanical: true
  cause: The footer is clicked before its keys have been composed.
  lines:
    tests/test_modal.py: [90, 92, 93]

- round: 4
  package: nbformat==5.10.4
  cured_in: "5.11.0"
  python: '3.13'
  with: [pytest==8.4.2, testpath==0.6.0, pep440==0.1.2]
  flags: [-o, addopts=]
  suite: tests
  test: tests/test_validator.py::test_is_valid_should_not_mutate[_invalidator_1-jsonschema]
  fix: jupyter/nbformat@42407b2de81e
  kind: garbage warning
  mechanical: true
  cause: Another test leaves a database open, and its warning fails the test that collects it.
  lines:
    tests/test_sign.py: [255, 269]

- round: 4
  package: huggingface-hub==1.4.1
  cured_in: "1.5.0"
  python: '3.12'
  with: [pytest==8.4.2]
  variables: {HF_HUB_OFFLINE: '1'}
  flags: [-o, addopts=]
  suite: tests/test_utils_tqdm.py
  test: tests/test_utils_tqdm.py::TestTqdmUtils::test_tqdm_stream_file
  fix: huggingface/huggingface_hub@0fd8501d8f50
  kind: test order
  mechanical: true
  cause: Another test leaves progress bars switched off.
  lines:
    tests/test_utils_tqdm.py: [124, 125]

- round: 5
  package: celery==4.4.6
  cured_in: "4.4.7"
  python: '3.8'
  with: [pytest==5.3.5, case==1.5.3, pip==23.3.2, setuptools==57.5.0, wheel==0.37.1]
  variables: {PIP_NO_BUILD_ISOLATION: '0'}
  test: t/unit/concurrency/test_thread.py::test_thread_TaskPool::test_on_apply
  fix: celery/celery@114dbe25829c
  kind: missing wait
  mechanical: true
  cause: The pool is never stopped, so its thread may still be alive when the threads are checked.
  lines:
    t/unit/concurrency/test_thread.py: [15]

- round: 5
  package: tornado==6.0.4
  python: '3.8'
  with: [pytest==7.4.4]
  variables: {TORNADO_EXTENSION: '0'}
  test: tornado/test/process_test.py::SubprocessTest::test_sigchild_signal
  fix: tornadoweb/tornado@1ce734903269
  kind: missing wait
  mechanical: true
  cause: A child that is signalled just after its start can end with another signal's status.
  lines:
    tornado/test/process_test.py: [226, 227]

- round: 5
  package: tornado==4.3
  python: '3.8'
  with: [pytest==7.4.4]
  variables: {TORNADO_EXTENSION: '0'}
  test: tornado/test/ioloop_test.py::TestIOLoop::test_remove_handler_from_handler
  fix: tornadoweb/tornado@555f3a069f9a
  kind: deadline
  mechanical: true
  cause: The loop is stopped after 0.03 s, even if no socket has been read yet.
  lines:
    tornado/test/ioloop_test.py: [410]

- round: 5
  package: faker==40.21.0
  cured_in: "40.22.0"
  python: '3.12'
  with: [pytest==8.4.2]
  test: tests/test_optional.py::TestOptionalClass::test_optional
  fix: joke2k/faker@dc63614e2077
  kind: draw
  mechanical: true
  cause: Ten draws with no seed must give all three values.
  lines:
    tests/test_optional.py: [10]

- round: 5
  package: cheroot==11.1.0
  python: '3.12'
  with: [pytest==8.4.2, pytest-mock==3.17.0, trustme==1.2.1, pyopenssl==25.3.0, requests==2.32.5,
    portend==3.2.1, jaraco.text==4.0.0, pytest-rerunfailures==15.1]
  flags: [-o, addopts=]
  test: cheroot/test/test_ssl.py::test_openssl_adapter_with_false_key_password[incorrect-password]
  fix: cherrypy/cheroot@dff489ab76bc
  kind: draw
  inferred: true
  cause: A rare random key passes the padding check with a wrong password, and gives another error.
  lines:
    cheroot/test/test_ssl.py: [925, 926, 927, 928]

- round: 5
  package: scrapy==2.18.0
  python: '3.12'
  with: [pytest==8.4.2, pytest-twisted==1.14.3, twisted==25.5.0, pyftpdlib==2.1.0, w3lib==2.3.1]
  test: tests/test_closespider.py::test_closespider_pagecount_no_item
  fix: scrapy/scrapy@b660f2f1f160
  kind: race
  inferred: true
  cause: Each response resets the spider's counters, so the totals depend on the callbacks' order.
  lines:
    tests/spiders.py: [356, 357]

- round: 5
  package: scrapy==2.14.1
  python: '3.12'
  with: [pytest==8.4.2, pytest-twisted==1.14.3, twisted==25.5.0, pyftpdlib==2.1.0, w3lib==2.3.1,
    testfixtures==8.3.0]
  test: tests/test_downloader_handler_twisted_http11.py::TestHttp11Proxy::test_download_with_proxy_https_timeout
  fix: scrapy/scrapy@0e1526ed30f3
  kind: race
  inferred: true
  cause: The mock proxy ends its answer to CONNECT, so another error can come before the timeout.
  lines:
    tests/mockserver/http_resources.py: [310]

- round: 5
  package: botocore==1.35.44
  cured_in: "1.35.45"
  python: '3.12'
  with: [pytest==8.3.3]
  test: tests/unit/test_parsers.py::TestTaggedUnions::test_base_json_parser_handles_unknown_member
  fix: boto/botocore@b90e3531e8a9
  kind: garbage warning
  inferred: true
  cause: Every log record is counted, so a stray warning spoils the count.
  lines:
    tests/unit/test_parsers.py: [435, 436, 437, 438, 439, 440, 441, 442]

- round: 5
  package: coverage==6.0b1
  python: '3.9'
  with: [pytest==6.2.5, flaky==3.7.0, pip==21.2.4, setuptools==57.5.0, wheel==0.37.1]
  variables: {CC: 'false', COVERAGE_TEST_TRACER: py}
  flags: [-o, addopts=, -p, 'no:flaky']
  test: tests/test_concurrency.py::MultiprocessingTest::test_multiprocessing_simple
  fix: nedbat/coveragepy@4d61fff19caa
  kind: missing wait
  mechanical: true
  cause: A short sleep in each task stands in for waiting until all three workers have started.
  lines:
    tests/test_concurrency.py: [339, 340, 341]

- round: 5
  package: coverage==5.0a2
  python: '3.7'
  with: [pytest==3.7.4, pluggy==0.7.1, attrs==18.2.0, unittest-mixins==1.6, mock==2.0.0,
    pip==21.2.4, setuptools==57.5.0, wheel==0.37.1]
  variables: {CC: 'false', COVERAGE_TEST_TRACER: py}
  flags: [-o, addopts=]
  test: tests/test_html.py::HtmlDeltaTest::test_html_delta_from_source_change
  fix: nedbat/coveragepy@56c6213c89df
  kind: other
  inferred: true
  cause: Code of pytest that happens to run while coverage is measured gets into one of two reports.
  lines:
    tests/test_html.py: [50]

- round: 5
  package: pytest-xdist==1.13.1
  python: '3.7'
  with: [pytest==3.0.7, py==1.4.34, execnet==1.4.1, pip==21.2.4, setuptools==57.5.0, wheel==0.37.1,
    setuptools-scm==3.5.0]
  flags: [--assert=plain]
  test: testing/acceptance_test.py::test_auto_detect_cpus
  fix: pytest-dev/pytest-xdist@462a3eb9e205
  kind: race
  inferred: true
  cause: The workers and their master all write the same file as they end, and the last one wins.
  lines:
    testing/acceptance_test.py: [368, 369, 370, 371, 372, 373, 374, 375, 376]
