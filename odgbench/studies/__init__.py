"""Studies: lists of runs, and the table or figure that each feeds."""
