"""What the keys do.

An action is a function of a `Context`, which is all that it knows of the app. `registry` lists the
actions with their keys. One that changes something goes through three steps: `aims` says which rows
are meant, `choices` makes the commands that their views allow, and `prompts` asks the operator and
sends them.
"""
