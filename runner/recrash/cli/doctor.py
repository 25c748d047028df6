import click

from recrash.cli.options import emit, format_option
from recrash.model.text import printable

SUMMARIES = {
    "ptrace": "Native crashes and hangs will have every thread's native and Python stacks.",
    "core": "Native crashes will be read from core files. Workers' crashes may be missed.",
    "report": "Native crashes will have the stack from the system's crash report.",
    "output": "Native crashes will be named only from their signal and what they print.",
    None: "Repros cannot be run here.",
}


@click.command("doctor")
@format_option("table", "json")
def command(format: str) -> None:
    """Say what this machine lets recrash capture and protect, and how to get more.

    It crashes a few small processes of its own to find out.

    \b
    Example:
      recrash doctor
    """
    from tabulate import tabulate

    from recrash.jobs.doctor import diagnose
    from recrash.report.document import render_json

    diagnosis = diagnose()
    if format == "json":
        return emit(render_json(diagnosis))
    rows = [(c.name, "yes" if c.ok else "no", printable(c.detail)) for c in diagnosis.checks]
    table = tabulate(rows, headers=("check", "works", "detail"), tablefmt="plain")
    cures = [f"For {check.name}: {check.cure}" for check in diagnosis.checks if check.cure]
    return emit("\n".join([table, "", SUMMARIES[diagnosis.capture], *cures]))
