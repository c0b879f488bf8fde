"""Studies: lists of runs, as TOML files, and the table that each one feeds."""

from odgbench.studies.catalogue import study_names
from odgbench.studies.planning import study_requests

__all__ = ["study_names", "study_requests"]
