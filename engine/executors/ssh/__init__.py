"""Connections to other hosts, and the back end for jobs that run directly on them."""
