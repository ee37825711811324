"""`wait_file`: waits for files to be made, changed or deleted."""
