"""Environment variables that hold a factor still, so that no attempt samples it."""

from collections.abc import Mapping

# Variable -> the only value that pins it, or None where any number does.
_PINNING = {
    "PYTHONHASHSEED": None,
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_DETERMINISTIC_OPS": "1",
    "CUDA_LAUNCH_BLOCKING": "1",
}


def pinned_variables(env: Mapping[str, str]) -> list[str]:
    """Return each variable of this environment that pins a factor, as NAME=value."""
    return [
        f"{name}={env[name]}"
        for name, pinning in _PINNING.items()
        if env.get(name, "").isdecimal() and pinning in (None, env[name])
    ]
