import io
import subprocess
import sys
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest


def met(*arguments, **options):
    """Run the real command. Whatever happens, no traceback may reach the user."""
    command = [sys.executable, "-m", "met_gui", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)
    assert "Traceback" not in result.stderr
    return result


def met_here(*arguments, cwd="."):
    """Run the command in this process, which saves the seconds that starting one takes."""
    from met_gui.cli import main

    command, out, err = ["met", *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        chdir(cwd),
        patch.object(sys, "argv", command),
        patch.object(warnings, "formatwarning"),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return subprocess.CompletedProcess(command, ending.value.code or 0, out.getvalue(), err.getvalue())
