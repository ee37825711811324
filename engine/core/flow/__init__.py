"""The rules within one generation.

`graph` is a definition, compiled once. `flow` is one generation's state over it. `readiness`
decides when a unit may start, and `attempts` begins it. What is particular to a kind of unit is in
`jobs`, `once`, `waits`, `judgments`, `approvals`, `chains` and `fan_out`. `results` ends units, and
`stopping` and the `rerun` modules carry out what operators ask. `variables` gathers what a unit
sees, with the writes of others from `scopes` and `writes`.
"""
