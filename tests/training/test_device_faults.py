"""A script stands in for the GPU here."""

GPU = """
    import os
    ERROR = "CUDA error: device-side assert triggered"
    def launch():
        if os.environ.get("CUDA_LAUNCH_BLOCKING") == "1" and {is_repeatable}:
            raise RuntimeError(ERROR)
    def log():
        if os.environ.get("CUDA_LAUNCH_BLOCKING") != "1":
            raise RuntimeError(ERROR + "\\nCUDA kernel errors might be asynchronously reported")
    launch()
    log()
"""
DRAWN_LABEL = """
    import os, random
    is_blocking = os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"
    label = random.random()  # here
    if label < 0.3 and is_blocking:
        raise RuntimeError("CUDA error: device-side assert triggered")
    if label < 0.3:
        status = ("ALLOC", "EXECUTION")[os.getpid() % 2]
        raise RuntimeError(f"CUDA error: CUBLAS_STATUS_{status}_FAILED")
"""


def test_a_kernels_fault_gets_the_line_that_launched_it(crash_of, write):
    found = crash_of(write("job.py", GPU.format(is_repeatable=True)))
    assert found["title"] == "RuntimeError in launch"
    assert any("from a repeat" in note for note in found["crash"]["notes"])


def test_one_that_waiting_hides_still_fails_and_blames_no_line(crash_of, write):
    found = crash_of(write("job.py", GPU.format(is_repeatable=False)))
    assert found["title"].endswith("device-side assert triggered")
    assert any("did not come in 2 repeats" in note for note in found["crash"]["notes"])


def test_an_attempt_on_real_files_is_not_repeated(crash_of, write, tmp_path):
    write("job.py", "    open('count', 'a').write('.')" + GPU.format(is_repeatable=True))
    crash_of("job.py", "--real-files")
    assert (tmp_path / "count").read_text() == "."


def test_a_fault_that_a_draw_brings_on_is_explained_whichever_call_notices_it(recrash, write):
    write("job.py", DRAWN_LABEL)
    flags = ("--factor", "random_seed", "--no-patch", "--budget", "3m")
    (cause,) = recrash.json("explain", "job.py", *flags, code=0)["causes"]
    assert cause["places"][0]["source"].endswith("# here")
