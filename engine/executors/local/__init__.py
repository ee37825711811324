"""The back end for jobs on the engine's own machine."""
