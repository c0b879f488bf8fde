"""Tables and figures, as pure functions of stored results. Nothing here imports torch."""
