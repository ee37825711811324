"""Lets `python -m console` stand for the `jobnet` command."""

from console.cli.main import main

main()
