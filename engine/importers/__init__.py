"""Other schedulers' definitions as jobnet's files, with a report of what needs a person."""
