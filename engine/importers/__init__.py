"""Converts other schedulers' definitions into jobnet's files, and reports what needs a person.

An import has four steps, of which only the second knows the other scheduler:

1. `source` reads the input as text. (`sos` takes a folder of XML files, and parses them itself.)
2. An importer (`crontab`, `jp1` or `sos`) turns the text into a `Conversion`: the tables of the
   files to write, and notes.
3. `destination` writes all of the files and checks them, or writes none.
4. `report` puts the notes in order for the user.

The other modules here are what importers share: `checking`, `failing`, `names`, `scripts` and
`twins`.

Every importer follows two rules. Where a default of jobnet's differs from the old scheduler's, it
writes the key out, so that the jobnet behaves as it did. Where no key can do that, it says so in
a note, and makes the work fail or stay unscheduled rather than run in some other way.
"""
