"""Datasets: what they declare, finding and fetching them, and the decode-once cache."""
