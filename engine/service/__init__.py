"""The trio shell around the core: the loop, the socket, and all that touches the outside."""
