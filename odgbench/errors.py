"""The errors that reach users as a message, not a traceback."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class UsageError(Exception):
    """Bad input. The message names the cause and the next step; the command exits with 2."""


class RunsFailed(Exception):
    """Some runs failed and the command exits with 1. `results` holds those that finished."""

    def __init__(self, message: str, results: "pd.DataFrame") -> None:
        super().__init__(message)
        self.results = results
