"""What the console knows: views from the engine, and the rows that they add up to. Nothing draws.

Data flows one way. The `feed` polls the engine and posts updates, the `mirror` holds the views that
they bring, `branches` turns each jobnet's into rows, and the `outline` joins those up.
"""
