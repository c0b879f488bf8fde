"""Tables and figures: pure functions of stored results, which need no data, weights or torch."""
