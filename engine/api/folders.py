"""Decides which definitions folder and which state are meant, and whether they belong together.

Either may be named by an option or a variable, and the state also by the settings. What is not
named is found from the other, through the records in `pairing`. Two mistakes are guarded against:

- A state is used with a folder that is not its own, as when production's JOBNET_STATE is still
  exported in a shell that works on staging. `check_owner` refuses that in a command and in an
  engine that starts, and `check_served` in an engine that is asked.
- A folder is served without its usual state. The fresh one would know of no work that has been
  done, and do it all again. `check_usual_state` refuses that.

`jobnet bind` is how an operator says that a new pair is meant.
"""

import os
from pathlib import Path
from typing import NamedTuple

from engine.api import pairing
from engine.api.pairing import NamedState, Owner, real_path
from engine.api.state_setting import StateSetting, read_state_setting
from engine.model.errors import Refusal


class Folders(NamedTuple):
    """A definitions folder and its state, as real paths."""

    definitions: Path
    state: Path
    state_is_named: bool = True  # by an option, a variable or the settings
    # The path as it was given, if that leads through a link which a deployment may repoint.
    link: Path | None = None
    definitions_are_named: bool = True  # by an option, a variable or a file
    # Set if `state` is only remembered: the state that the folder would have had otherwise.
    passed_over_state: Path | None = None
    profile: str = ""

    def arguments(self) -> list[str]:
        """Return the options that make another `jobnet` command mean the same folders."""
        arguments = ["-C", str(self.link or self.definitions)]
        if self.state_is_named:
            arguments += ["--state", str(self.state)]
        return arguments


def locate(definitions: str | os.PathLike[str] | None = None, state: str | None = None) -> Folders:
    """Find the folders from the options `-C` and `--state`, and from the environment."""
    definitions = definitions or os.environ.get("JOBNET_DIR")
    if not state and _may_use_state_variable(definitions):
        state = os.environ.get("JOBNET_STATE")
    if state:
        return _with_named_state(definitions, real_path(state))
    folder, link = _resolve(definitions or default_definitions())
    return _find_state(folder, link)._replace(definitions_are_named=bool(definitions))


def locate_definitions(definitions: str | None, state: str | None) -> Path:
    """Find the definitions folder alone, which no doubt about its state can hinder."""
    definitions = definitions or os.environ.get("JOBNET_DIR")
    if definitions:
        return real_path(definitions)
    if state or os.environ.get("JOBNET_STATE"):
        return locate(None, state).definitions
    return real_path(default_definitions())


def _is_in_job() -> bool:
    return "JOBNET_GENERATION" in os.environ


def _may_use_state_variable(definitions: str | os.PathLike[str] | None) -> bool:
    """A job's JOBNET_STATE is that of its own engine, and is not meant for another folder."""
    if not (_is_in_job() and definitions):
        return True
    return real_path(definitions) == real_path(os.environ.get("JOBNET_DIR", ""))


def default_definitions() -> Path:
    import platformdirs  # Most commands are given both folders, and start faster without it.

    return platformdirs.user_config_path("jobnet")


def _resolve(given: str | os.PathLike[str]) -> tuple[Path, Path | None]:
    """Return the real folder, and the path as it was given if that leads there through a link."""
    folder = real_path(given)
    spelled = Path(os.path.abspath(os.path.expanduser(given)))
    # After a link, ".." means another folder to the kernel than to `abspath`.
    if spelled != folder and real_path(spelled) == folder:
        return folder, spelled
    return folder, None


def _with_named_state(definitions: str | os.PathLike[str] | None, state: Path) -> Folders:
    if definitions:
        folder, link = _resolve(definitions)
        # A job keeps the JOBNET_DIR that it started with, though a deployment may have come since.
        is_outdated = _is_in_job() and _has_moved_on(state, folder)
        if not is_outdated:
            return Folders(folder, state, link=link)
    owner = pairing.read_owner(state)
    if owner is None:
        folder, link = _resolve(default_definitions())
    elif owner.link and os.path.isdir(owner.link):
        folder, link = _resolve(owner.link)
    else:
        folder, link = _resolve(owner.folder)
    return Folders(folder, state, link=link, definitions_are_named=False)


def _has_moved_on(state: Path, folder: Path) -> bool:
    """Whether the state has served this folder, and serves another now."""
    owner = pairing.read_owner(state)
    if owner is None or owner.folder == folder:
        return False
    return str(folder) in pairing.former_folders(state)


def _find_state(folder: Path, link: Path | None) -> Folders:
    """Find the state when no option or variable names it."""
    remembered = pairing.read_named_state(folder, link)
    setting = read_state_setting(folder)
    in_settings = setting.path
    if remembered and remembered.is_from_settings:
        agreed = _state_by_settings(setting, usual=Path(remembered.state))
        if agreed:
            return Folders(folder, agreed, link=link)
    state = in_settings or pairing.default_state(folder, link)
    if remembered and Path(remembered.state) != state:
        usual = Path(remembered.state)
        return Folders(folder, usual, state_is_named=False, link=link, passed_over_state=state)
    if setting.mistake and not in_settings and not _is_known_to_be_usual(state):
        raise Refusal(
            f"{setting.mistake}; so the state is not known: mend that, or name it with --state"
        )
    return Folders(folder, state, state_is_named=in_settings is not None, link=link)


def _state_by_settings(setting: StateSetting, usual: Path) -> Path | None:
    """Choose between what the settings say now and said before, unless an operator must."""
    usual_exists = os.path.exists(usual)
    if setting.path is None or setting.mistake:
        # Settings that are missing, empty or broken must not lead to another state.
        return usual if usual_exists else None
    # A state that was moved or copied brings its owner along. A mistyped path has none.
    is_fresh = setting.path != usual and pairing.read_owner(setting.path) is None
    if is_fresh and usual_exists:
        return None
    return setting.path


def _is_known_to_be_usual(default_state: Path) -> bool:
    """Whether it was served by a release that would have remembered a named state instead."""
    owner = pairing.read_owner(default_state)
    return owner is not None and bool(owner.identity)


def check_owner(folders: Folders) -> None:
    """Refuse a state that belongs to another definitions folder."""
    is_default_state = not (folders.state_is_named or folders.passed_over_state)
    if is_default_state:  # It was found from the folder.
        return
    owner = pairing.read_owner(folders.state)
    if owner and not pairing.is_owner(folders.definitions, owner, folders.state):
        raise _wrong_folder(folders, served=owner.folder)


def check_served(asked_for: str, served: Folders) -> None:
    """Refuse a request that is meant for another folder than the one that this engine serves."""
    if asked_for in ("", str(served.definitions)):
        return
    owner = pairing.read_owner(served.state) or Owner(served.definitions)
    # An engine follows only the link that it was started with.
    owner = owner._replace(folder=served.definitions, link=served.link)
    is_path = os.path.isabs(asked_for) and "\0" not in asked_for
    if not (is_path and pairing.is_owner(real_path(asked_for), owner, served.state)):
        asked = Folders(Path(asked_for), served.state)
        raise _wrong_folder(asked, served=served.definitions)


def check_usual_state(folders: Folders) -> None:
    """Refuse to serve a folder whose usual state was left out.

    Commands that need no locks just use the remembered state. But whoever starts an engine without
    its usual options may lack its usual environment too, and a state that is gone may be on a disk
    that is not mounted.
    """
    if folders.passed_over_state is None:
        return
    usual = f"{folders.definitions} is served with the state in {folders.state}"
    if not os.path.exists(folders.state):
        usual += ", which is not there now"
    other = folders._replace(state=folders.passed_over_state)
    raise Refusal(
        f"{usual}; name it with --state or JOBNET_STATE. Another state would not know what has "
        f"been done; to change to one all the same, run `{_bind_command(other)}`"
    )


def _wrong_folder(asked: Folders, served: Path) -> Refusal:
    return Refusal(
        f"the state in {asked.state} serves {served}, not {asked.definitions}; "
        "check -C, --state, JOBNET_DIR and JOBNET_STATE. If it is to serve that folder from "
        f"now on, stop its engine and run `{_bind_command(asked)}`"
    )


def _bind_command(folders: Folders) -> str:
    import shlex

    return shlex.join(["jobnet", *folders._replace(state_is_named=True).arguments(), "bind"])


def remember(folders: Folders, transient: bool) -> None:
    """Record that the folders belong together. The caller holds the locks."""
    pairing.write_owner(folders.state, folders.definitions, _link_to_keep(folders, transient))
    if not folders.state_is_named:
        pairing.write_default_state(folders.definitions, folders.state)
        return
    is_from_settings = read_state_setting(folders.definitions).path == folders.state
    # A `run` on a scratch state must not take the folder from its usual one.
    if transient and not is_from_settings:
        return
    before = pairing.read_named_state(folders.definitions, folders.link)
    if before and Path(before.state) == folders.state:
        is_from_settings = is_from_settings or before.is_from_settings
    elif before and transient and not before.is_from_settings:
        return
    _remember_named_state(folders, is_from_settings)


def _remember_named_state(folders: Folders, is_from_settings: bool) -> None:
    named = NamedState(str(folders.definitions), str(folders.state), is_from_settings)
    pairing.write_named_state(named, folders.link)
    # A default state may be named too, as it is in a systemd unit.
    if folders.state.parent == pairing.default_states_folder():
        pairing.write_default_state(folders.definitions, folders.state)


def _link_to_keep(folders: Folders, transient: bool) -> Path | None:
    """Keep a deployment's link when the folder is reached once by another path."""
    owner = pairing.read_owner(folders.state)
    if owner is None or owner.link is None:
        return folders.link
    if folders.link is None:
        return owner.link
    if transient and real_path(owner.link) == folders.definitions:
        return owner.link
    return folders.link


def bind(folders: Folders) -> None:
    """Make the folders each other's, whatever each belonged to. The caller holds the locks."""
    pairing.write_owner(folders.state, folders.definitions, folders.link)
    is_from_settings = read_state_setting(folders.definitions).path == folders.state
    _remember_named_state(folders, is_from_settings)
