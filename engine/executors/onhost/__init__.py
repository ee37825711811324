"""What runs on other hosts. It is sent over each connection, and uses only the standard library of Python 3.8."""
