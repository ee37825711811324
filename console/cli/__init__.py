"""The command line. `main` has the table of commands, and the module that each lives in.

Scripts and jobs call commands by the thousand, so a command must start quickly. Whatever is slow
to import (trio, pydantic, Textual, rich, the core) is imported inside the function that needs it.
"""
