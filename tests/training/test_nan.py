import pytest

from recrash.parse.non_finite import printed_non_finite


@pytest.mark.parametrize(
    ("output", "found"),
    [
        ("step 3 loss nan\n", "loss nan"),
        ("2/2 - 0s - val_loss: nan - lr: 0.1", "val_loss nan"),
        ("{'train/loss': nan, 'epoch': 1}", "train/loss nan"),
        ("loss=tensor(inf, grad_fn=<Mean>)", "loss inf"),
        ("accuracy: nan\n", "accuracy nan"),
        ("grad_norm: nan\ngrad_norm: 1.5\n", None),
        ("best loss inf, best_loss: inf", None),
        ("INFO nanoseconds: 5; fill = np.nan; dropped 3 nan rows; limit: inf", None),
    ],
)
def test_which_printed_numbers_are_worth_a_word(output, found):
    assert printed_non_finite(output) == found


def test_run_and_watch_notice_a_nan_and_a_declared_one_fails(recrash, crash_of, write):
    write("job.py", "print('loss', float('nan'))")
    passed = recrash.json("run", "job.py", "-n", 2, code=0)
    assert "not finite: loss nan (2 attempts)" in passed["repros"][0]["notes"][0]
    assert "recrash explain" in passed["next_step"]
    watched = recrash("watch", "--", "python", "job.py")
    assert watched.returncode == 0 and "not finite: loss nan" in watched.stderr
    failed = crash_of("job.py", "--result-pattern", r"loss (\S+)", attempts=2)
    assert (failed["title"], failed["count"]) == ("Output: its result is NaN", 2)


JOBS = {
    "pytorch": """
        import torch
        weights = torch.ones(3, requires_grad=True)
        for step in range(4):
            scores = weights.masked_fill(torch.tensor([True, False, False]), float("-inf"))
            masked = torch.where(weights < 0, (-weights.detach()).log(), scores.softmax(0))
            size = (weights * (step - 2)).square().sum().sqrt()  # this
            loss = size + masked.sum()
            loss.backward()
            weights.data -= 0.01 * weights.grad
            print("loss", loss.item())
    """,
    "tensorflow": """
        import tensorflow as tf
        weights = tf.Variable([1.0, 2.0])
        @tf.function
        def train(scale):
            with tf.GradientTape() as tape:
                masked = tf.where(weights < 0, tf.math.log(-tf.stop_gradient(weights)), 0.0)
                size = tf.sqrt(tf.reduce_sum(tf.square(weights * scale)))  # this
                loss = size + tf.reduce_sum(masked)
            weights.assign_sub(0.01 * tape.gradient(loss, weights))
            return loss
        for step in range(4):
            print("loss", float(train(tf.constant(step - 2.0))))
    """,
}


@pytest.mark.pytorch
def test_a_gradients_nan_gets_its_forward_line_and_masked_ones_do_not(recrash, write):
    flags = ("--factor", "nan", "--budget", "10m")
    found = recrash.json("explain", "--no-patch", write("job.py", JOBS["pytorch"]), *flags, code=0)
    (cause,) = found["causes"]
    assert [place["role"] for place in cause["places"]] == ["change", "backward"]
    assert cause["places"][0]["source"].endswith("# this")
    assert cause["evidence"].startswith("in step 3, ")
    assert found["recipe"]["factors"]["nan_check"] == "on"


@pytest.mark.tensorflow
def test_the_hook_does_the_same_for_tensorflow(attempt):
    made = attempt(JOBS["tensorflow"], surroundings={"hooks": {"nan_check": "on"}})
    assert made.crash.message == "it printed NaN or infinity"
    (used,) = (each for each in made.sightings if each.kind == "nan used")
    assert used.place.source.endswith("# this")
    assert (used.amount, "tape.gradient" in used.other.source) == (3, True)


def test_numpys_nan_gets_its_line_unless_the_program_allows_for_it(recrash, write):
    script = """
        import numpy
        shares = numpy.array([0.0, 1.0])
        with numpy.errstate(divide="ignore"):
            logs = numpy.log(shares)
        entropy = -(shares * logs).sum()  # this
        assert numpy.isfinite(entropy)
    """
    flags = ("--factor", "nan", "--budget", "10m")
    (cause,) = recrash.json("explain", "--no-patch", write("job.py", script), *flags, code=0)[
        "causes"
    ]
    assert cause["places"][0]["source"].endswith("# this")
