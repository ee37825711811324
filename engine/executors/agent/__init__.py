"""What runs beside a job, here and on other hosts, where it is sent. It uses only Python 3.8's standard library."""
