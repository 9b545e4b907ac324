"""The program's entry point. It imports the rest late, so that Ctrl-C in the meantime prints no traceback."""

import sys


def main() -> None:
    try:
        from crux_contracts.cli import main as command_line

        command_line.main()
    except KeyboardInterrupt:
        sys.stderr.write("interrupted\n")
        sys.exit(130)


if __name__ == "__main__":
    # `python -m` searches the working folder first. That is a project's, and the gate runs none of its code.
    if not sys.flags.safe_path:
        del sys.path[0]
    main()
