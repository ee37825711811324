"""`wait_log`: waits for lines in logs, and follows the logs through their rotation."""
