import subprocess
import sys


def met(*arguments, **options):
    """Run the real command. Whatever happens, no traceback may reach the user."""
    command = [sys.executable, "-m", "met_gui", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)
    assert "Traceback" not in result.stderr
    return result
