"""`jobnet report`, which tells what happened within a span of time.

`command` fetches the pages. `fields` makes the JSON of them. For people, `summary` boils them down
to a bounded size, with `lanes` for the timeline, and `text` or `page` then lays that out.
"""
