"""The console. It is a client of the socket, even of an engine in its own process."""
