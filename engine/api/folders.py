"""Which definitions folder is meant, and which state belongs to it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.model.codec import digest
from engine.model.errors import Refusal

_ATTRIBUTE = (
    "user.jobnet.state"  # on the definitions folder: it travels with a move, and shows nowhere
)
_OWNER_FILE = "folder"  # in a state folder: the definitions folder that it last served
_LINK_FILE = "link"  # and the path that led there, if that was another


class Folders(NamedTuple):
    definitions: Path
    state: Path
    state_is_named: bool = True
    link: Path | None = (
        None  # the path as it was given, which a deployment may point at another folder
    )

    def arguments(self) -> list[str]:
        return [
            "-C",
            str(self.link or self.definitions),
            *(["--state", str(self.state)] if self.state_is_named else []),
        ]


def locate(definitions: str | os.PathLike[str] | None = None, state: str | None = None) -> Folders:
    environ = os.environ
    given = os.path.expanduser(
        definitions or environ.get("JOBNET_DIR") or _platform_folder("user_config_path")
    )
    folder, spelled = _real(given), Path(os.path.abspath(given))
    link = spelled if spelled != folder and _real(spelled) == folder else None
    # A job's JOBNET_STATE is that of its own engine, and must not be used for another folder.
    elsewhere = "JOBNET_GENERATION" in environ and _real(environ.get("JOBNET_DIR", "")) != folder
    named = (
        state or (None if elsewhere else environ.get("JOBNET_STATE")) or _state_in_settings(folder)
    )
    return Folders(
        folder, _real(named) if named else _default_state(folder, link), bool(named), link
    )


def _real(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _platform_folder(which: str) -> Path:
    import platformdirs  # most commands are given both folders

    folder: Path = getattr(platformdirs, which)("jobnet")
    return folder


def _state_in_settings(folder: Path) -> Path | None:
    """From that line alone: a mistake elsewhere in the file must not send an engine to another state."""
    with suppress(OSError):
        if not (folder / "_settings.toml").is_file():
            return None
        for line in (folder / "_settings.toml").read_text("utf-8-sig", "replace").splitlines():
            if line.lstrip().startswith("["):
                break
            if line.partition("=")[0].strip(" \t\"'") == "state":
                import tomllib

                try:
                    return Path(folder, os.path.expanduser(tomllib.loads(line)["state"]))
                except (ValueError, TypeError):
                    raise Refusal(
                        f"{folder / '_settings.toml'}: state must be a path in quotes"
                    ) from None
    return None


def _label(folder: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(os.getxattr(folder, _ATTRIBUTE))
    return ""


def _served(state: Path, file: str = _OWNER_FILE) -> Path | None:
    with suppress(OSError):
        return Path(os.fsdecode((state / file).read_bytes()))
    return None


def _default_state(folder: Path, link: Path | None) -> Path:
    root = _real(_platform_folder("user_state_path"))
    for state in sorted(root.glob("*")) if link else ():
        if _served(state, _LINK_FILE) == link:
            return state
    label = _label(folder)
    if label and "/" not in label and (served := _served(root / label)):
        # If the folder that was served still has the label, this one is a copy, and starts afresh.
        if served == folder or _label(served) != label or _real(served) == folder:
            return root / label
    stem = f"{folder.name[:40]}-{digest(str(folder))[:12]}"
    if _served(root / stem) == folder:
        return root / stem
    for state in sorted(root.glob("*")):
        if _served(state) == folder:
            return state
    return next(
        state for n in range(10**6) if not _served(state := root / (f"{stem}-{n}" if n else stem))
    )


def remember(folders: Folders) -> None:
    """Tie a default state folder to its definitions folder. The caller holds the locks."""
    if not folders.state_is_named:
        for file, path in ((_OWNER_FILE, folders.definitions), (_LINK_FILE, folders.link)):
            if path and _served(folders.state, file) != path:
                (draft := folders.state / f"{file}.new").touch(0o600)
                draft.write_bytes(os.fsencode(path))
                draft.replace(folders.state / file)
        with suppress(OSError):  # without attributes it is known by its path alone
            os.setxattr(folders.definitions, _ATTRIBUTE, os.fsencode(folders.state.name))
