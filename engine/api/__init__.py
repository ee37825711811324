"""How a client reaches an engine: folders, messages and the socket. Light to import."""
