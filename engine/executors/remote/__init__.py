"""What is common to attempts away from this machine, whether on a host or on a cluster."""
