"""The program's entry point. It imports the rest late, so that Ctrl-C in the meantime prints no traceback."""

import os
import sys
from contextlib import suppress


def main() -> None:
    try:
        from crux_contracts.cli import main as command_line

        try:
            command_line.main()
        except SystemExit as end:
            if command_line.only_reads() and isinstance(end.code, int):
                _leave(end.code)
            raise
    except KeyboardInterrupt:
        sys.stderr.write("interrupted\n")
        sys.exit(130)


def _leave(status: int) -> None:
    """Without freeing each module and object in turn, which is a thirtieth of a short run."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    # `python -m` searches the working folder first. That is a project's, and the gate runs none of its code.
    if not sys.flags.safe_path:
        del sys.path[0]
    main()
