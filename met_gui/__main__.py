"""`python -m met_gui`, and the start of every child process (`paths.own_command`)."""

import runpy
import sys
from pathlib import Path

if sys.argv[1:2] == ["--child"] and sys.argv[2:]:
    if (root := str(Path(__file__).resolve().parent.parent)) not in sys.path:
        sys.path.insert(0, root)
    del sys.argv[:2]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
else:
    from met_gui.cli import main

    main()
