"""Reads definition files into the model, or into a list of every mistake in them, with its line.

Reading does not stop at a mistake. It leaves out the faulty part and goes on, so that one `check`
reports all that is wrong. A file with any mistake gives no definition. From the bottom up:

- `document` parses a TOML file and collects its mistakes, and `lines` finds their lines.
- `keys` lists every key with the type of its value; the types are in `values` and `day_values`.
  `tables` checks a table against its keys.
- `settings` reads `_settings.toml`, with `calendars` and their holiday lists, `closed_file`.
  `overlay` lays a profile over it. `decoding` makes text of files that other programs wrote.
- `kinds` builds one unit of any kind, with `jobs` and `event_jobs` for the two large ones.
  `pipes` checks a job's script, and `wiring` how sibling units refer to each other.
- `units` walks a jobnet's tree, through its `includes` and each `fan_out`. `schedules` builds its
  timing, and `jobnets` reads a whole file.
- `root_files` lists the root jobnets of a folder and of its `groups`.
- `folder` reads a folder, and `cross_checks` checks the `references` between its files, with
  `rings`, `wait_rings` and `held_slots` for the waits that could never end.

A new kind of unit needs its keys in `keys` and its cases in `kinds`. mypy asks for both.
"""
