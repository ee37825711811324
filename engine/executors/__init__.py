"""Where jobs run. Each executor hands a request to a keeper, and waits for its result."""
