"""The command line. Each command imports what it needs when it runs, to keep `--help` quick."""

import atexit
import gc
import signal
from typing import Any

import click

from odgbench.cli import cache, data, listing, reports, runs, trained
from odgbench.errors import RunsFailed, UsageError
from odgbench.version import __version__


def _spare_the_collector() -> None:
    """torch's import makes millions of objects that live on, and sweeping them takes seconds."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        _spare_the_collector()
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            status, message = 130, "Interrupted. The same command carries on from here."
        except RunsFailed as error:
            status, message = 1, f"Error: {error}"
        except UsageError as error:
            status, message = 2, f"Error: {error}"
        except BrokenPipeError:
            raise
        except OSError as error:
            status, message = 2, f"Error: {error}. Check the path, its permissions and free space."
        click.echo(message, err=True)
        raise click.exceptions.Exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="odgbench")
def main() -> None:
    """Benchmark single-source open-domain generalization.

    Start with `odgbench run`, which compares ERM and SODG-Net on a built-in dataset.
    """


for _module in (runs, reports, trained, data, listing, cache):
    for _command in _module.COMMANDS:
        main.add_command(_command)
