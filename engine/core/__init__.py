"""The rules. An input changes the state in memory and fills a `Changes` with what to store and do.

Within a generation: `flow` (its state), `turns`, `attempts`, `judgments`, `chain`, `scopes`,
`steering` and `rerun`. Across generations: `scheduler`, `admission`, `slots`, `timetable`,
`conditions` and `sets`. Commands enter through `orders`.
"""
