"""The built-in methods, found through the `odgbench.methods` entry points."""
