"""SODG-Net (Bele et al., WACV 2024), with its ablations and comparators."""

from .network import SODGNet

__all__ = ["SODGNet"]
