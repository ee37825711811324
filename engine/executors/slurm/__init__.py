"""The back end for jobs under Slurm."""
