"""The trio shell around the core: the loop, the socket, and all that touches the outside.

`loop` is the only module that changes the scheduler. Every other one hands it inputs, hears of its
commits, and runs under the `supervisor`, so that no fault of one ends the engine.
"""
