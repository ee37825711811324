"""What the keys do.

An action is a function of a `Context`, which is all that it knows of the app. `registry` lists the
actions with their keys. One that changes something goes through three steps: `allowed` says whether
a row permits it, `choices` makes its commands, and `prompts` asks the operator and sends them.
"""
