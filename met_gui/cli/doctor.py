"""`met doctor`."""

import typer


def doctor() -> None:
    """Say what this computer lacks, and how to get it.

    No instrument is contacted. The exit status is 1 if anything essential is missing.
    """
    from met_gui.doctor.checks import CHECKS, examine

    width, missing = max(map(len, CHECKS)), []
    for name, finding in examine():
        print(f"{finding.status:7}  {name:{width}}  {finding.text}", flush=True)
        if finding.remedy:
            print(f"{'':7}  {'':{width}}  {finding.remedy}")
        if finding.status == "missing":
            missing.append(name)
    print(f"\nEssential, and not in order: {', '.join(missing)}." if missing else "\nNothing essential is missing.")
    raise typer.Exit(1 if missing else 0)
