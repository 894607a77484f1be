"""The `fastrec` command. See docs/command-line.md."""

import os
import sys
import warnings
from collections.abc import Sequence

from fastrec.cli.commands import app
from fastrec.cli.terminal import complain

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Each error or warning is one line on standard error."""
    arguments = sys.argv[1:] if arguments is None else arguments
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: complain("warning", message)
        try:
            return app(list(arguments) or ["--help"], prog_name="fastrec", standalone_mode=False) or 0
        except KeyboardInterrupt:
            return INTERRUPTED
        except Exception as error:
            if os.environ.get("FASTREC_DEBUG"):
                raise
            # Typer's usage errors have no public base class in older versions.
            if hasattr(error, "format_message"):
                complain("error", f"{error.format_message()} (see --help)")
                return 2
            complain("error", error)
            return 1
