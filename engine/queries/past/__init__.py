"""Answers the queries about the past: the overview, the grid, runs, searches and an attempt.

These may have a year of history or a gigabyte of logs before them, while one thread answers all
queries. So each does only a `paging.Turn` of work, and returns a cursor from which it can go on.
The engine remembers nothing between pages. Sums and statistics are left to the client.
"""
