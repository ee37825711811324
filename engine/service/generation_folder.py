"""Says where a generation's relative paths start."""

import os

from engine.api.folders import Folders


def kept_folder(folders: Folders, began_in: str) -> str:
    """The folder that a generation began in, if a link has since been pointed at another.

    Its later jobs then find the files of its earlier ones. Otherwise this is empty, which stands
    for the engine's folder: so too if the old one has been removed, or the state has moved.
    """
    has_been_swapped = folders.link is not None and began_in != str(folders.definitions)
    return began_in if has_been_swapped and os.path.isdir(began_in) else ""
