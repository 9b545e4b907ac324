import sys

# `python -m` searches the working folder first. That is a project's, and the gate runs none of its code.
if not sys.flags.safe_path:
    del sys.path[0]

from crux_contracts.cli.main import main

main()
