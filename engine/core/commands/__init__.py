"""What operators may do, and why not.

`dispatch.execute` takes every command. A command first checks, and raises `Refusal` or `Misuse`
before it has changed anything. `allowed` holds the checks that views ask too.
"""
