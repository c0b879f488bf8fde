"""Rehearse, odgbench's own method."""

from .network import Rehearse

__all__ = ["Rehearse"]
