"""The reference results. Their records install as `odgbench.reference`."""
