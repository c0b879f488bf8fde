"""The built-in datasets, found through the `odgbench.datasets` entry points."""
