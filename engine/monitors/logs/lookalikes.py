"""Notices rotations that were never seen as the log, and whose names do not tell whose they are.

svlogd renames `current` to a time stamp, and a script may put the date before a log's name. A track
follows its own file to such a name. If a new file beside that is named alike but for its numbers,
the log has probably been rotated again. That is too weak to count its lines by, so it is a gap.
"""

import os
import re
from collections import defaultdict
from contextlib import suppress

from engine.monitors.context import Trouble
from engine.monitors.logs import names
from engine.monitors.logs.state import Located
from engine.monitors.logs.surroundings import File, Surroundings
from engine.monitors.logs.tracks import Track

_NUMBER = re.compile("[0-9][0-9a-f]*")  # svlogd's are hexadecimal


async def find_lookalikes(
    located: dict[Track, Located], surroundings: Surroundings, since: int
) -> dict[File, str]:
    """The files that were made after `since` and have no track, each with its likely log."""
    logs_by_folder: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for track, where in located.items():
        has_just_moved = not (where.is_log or track.is_rotated or track.is_finished)
        if has_just_moved and not _has_usual_name(track):
            logs_by_folder[os.path.dirname(track.path)][_form_of(track.path)] = track.log
    known = {track.identity for track in located}
    lookalikes = {}
    for folder, logs_by_form in logs_by_folder.items():
        with suppress(Trouble):  # a pin may lead into a folder that cannot be listed
            for file in await surroundings.all_in(folder):
                stamp = file.stamp
                is_new = stamp.identity not in known and (stamp.birth or stamp.mtime) > since
                log = logs_by_form.get(_form_of(file.path))
                if log and is_new and stamp.size:
                    lookalikes[file] = log
    return lookalikes


def _has_usual_name(track: Track) -> bool:
    """Under a wildcard, the track's log may itself have had the name of a rotation."""
    log_name = os.path.basename(track.log)
    return any(origin.is_sure or origin.name == log_name for origin in names.origins_of(track.path))


def _form_of(path: str) -> str:
    return _NUMBER.sub("0", os.path.basename(path))
