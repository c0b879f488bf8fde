"""Planning runs and carrying them out: in this process, in a pool, or on Slurm."""
