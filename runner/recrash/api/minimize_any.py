"""`recrash minimize`: chooses what to shrink."""

from recrash.campaign import Progress
from recrash.executors import check_platform
from recrash.model.config import Options, Targets
from recrash.model.minimization import Minimization


def minimize_any(
    targets: Targets,
    options: Options,
    output: str,
    data: str | None = None,
    progress: Progress | None = None,
) -> Minimization:
    check_platform()
    from recrash.api.minimize import minimize_repro
    from recrash.api.minimize_data import minimize_data
    from recrash.api.minimize_project import minimize_project

    if data:
        return minimize_data(targets, options, data, output, progress)
    shrink = minimize_repro if output.endswith(".py") else minimize_project
    return shrink(targets, options, output, progress)
