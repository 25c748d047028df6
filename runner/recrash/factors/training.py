"""The factors that are for training jobs."""

from recrash.factors import values
from recrash.factors.factor import Factor
from recrash.model.job import Surroundings

NAN_CHECK = Factor(
    "nan_check",
    accepts="on",
    read=lambda text: "on" if text.lower() in ("on", "true") else None,
    surroundings=lambda setting: Surroundings(hooks={"nan_check": setting}),
    phrase=lambda _: "each operation checked for NaN",
    meaning="this is where the values stop being finite",
    advice="Keep its inputs within the range where it, and its gradient, are finite.",
    tries=("on",),
    slowdown=10,
)
PREEMPTION = Factor(
    "preemption",
    accepts="the number of the write in which to stop an earlier execution, up to 1000",
    read=values.one_of(numbers=range(1, 1001)),
    surroundings=lambda number: Surroundings(
        rehearsals=1, rehearsal_hooks={"preemption": number}, fresh_view=True
    ),
    phrase="an earlier execution killed in its write number {}".format,
    meaning="the job cannot start from what it leaves when it is stopped in this write",
    advice="Write to a temporary name, and then move that over the file with os.replace.",
    tries=(1, 2, 3, 4, 5, 6),
    slowdown=2,
)
