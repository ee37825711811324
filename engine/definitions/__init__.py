"""TOML files to the model, or to every mistake in them with its line."""
