"""`wait_log` and `wait_eventlog`: wait for lines in logs, and follow the logs' rotation."""
