"""`wait_journal`: waits for records in the systemd journal."""
