"""State to views. An engine answers with its own scheduler; a client without one loads the state."""
