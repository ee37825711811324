"""Decides which definitions folder and which state are meant, and whether they belong together.

Either may be named by an option or a variable, and the state also by the settings. What is not
named is found from the other, through the records in `pairing`. These mistakes are guarded against:

- A state is used with a folder that is not its own, as when production's JOBNET_STATE is still
  exported in a shell that works on staging. `check_owner` refuses that in a command and in an
  engine that starts, and `check_served` in an engine that is asked.
- A folder is served without its usual state. The fresh one would know of no work that has been
  done, and do it all again. `check_usual_state` refuses that.
- A state is used under another profile than its own, so that staging's work would be done with
  production's settings. A command that names no profile gets its state's, and `check_profile`
  refuses any other.

`jobnet bind` is how an operator says that a new pair is meant.
"""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from engine.api import pairing
from engine.api.pairing import NamedState, Owner, real_path
from engine.api.state_setting import StateSetting, read_state_setting
from engine.model.errors import Misuse, Refusal
from engine.model.profiles import in_words, no_such_profile, overlay_file, parse_profile
from engine.plain_files import CACHE, DATABASE

PROGRAM = "jobnet"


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
    profile_is_remembered: bool = False  # by the folder, which has had no other
    # The options that led here, as far as the user's variables would not have done so too.
    options: tuple[str, ...] = ()

    @property
    def command(self) -> str:
        """How a suggested command must begin, so that it reaches this estate and no other."""
        words = [PROGRAM, *self.options]
        if self.profile:
            words += ["--profile", self.profile]
        return shlex.join(words)

    def arguments(self) -> list[str]:
        """Return the options that make another `jobnet` command mean the same folders."""
        arguments = ["-C", str(self.link or self.definitions)]
        if self.state_is_named:
            arguments += ["--state", str(self.state)]
        if self.profile or os.environ.get("JOBNET_PROFILE"):
            arguments += ["--profile", self.profile]
        return arguments


def locate(
    definitions: str | os.PathLike[str] | None = None,
    state: str | None = None,
    profile: str | None = None,
) -> Folders:
    """Find the folders from the options `-C`, `--state` and `--profile`, and the environment.

    An empty `profile` asks for none, while with None it is that of the state.
    """
    found = _locate(definitions, state, profile)
    options = []
    if definitions and not _is_in_variable(definitions, "JOBNET_DIR"):
        options += ["-C", str(found.link or found.definitions)]
    if state and not _is_in_variable(state, "JOBNET_STATE"):
        options += ["--state", str(found.state)]
    if profile == "":
        options += ["--profile", ""]
    return found._replace(options=tuple(options))


def _is_in_variable(path: str | os.PathLike[str], variable: str) -> bool:
    value = os.environ.get(variable, "")
    return bool(value) and real_path(path) == real_path(value)


def _locate(
    definitions: str | os.PathLike[str] | None, state: str | None, profile: str | None
) -> Folders:
    definitions = definitions or os.environ.get("JOBNET_DIR")
    if profile is None:
        profile = profile_variable(definitions, state)
    if not state and _may_use_variables(definitions, profile=profile):
        state = os.environ.get("JOBNET_STATE")
    if state:
        found = _with_named_state(definitions, real_path(state))
    else:
        folder, link = _resolve(definitions or default_definitions())
        found = _find_state(folder, link, profile or "")
        found = found._replace(definitions_are_named=bool(definitions))
    if profile is not None:
        return found._replace(profile=profile)
    if _is_unused_default(found):
        return _under_its_only_profile(found)
    return found._replace(profile=pairing.read_profile(found.state))


def profile_variable(definitions: str | os.PathLike[str] | None, state: str | None) -> str | None:
    """Return JOBNET_PROFILE, if it is set and meant for these folders."""
    written = os.environ.get("JOBNET_PROFILE")
    if not written or not _may_use_variables(definitions, state=state):
        return None
    try:
        return parse_profile(written)
    except ValueError as error:
        raise Misuse(f"JOBNET_PROFILE: {error}") from None


def _is_unused_default(found: Folders) -> bool:
    is_default = not (found.state_is_named or found.passed_over_state)
    return is_default and pairing.read_owner(found.state) is None


def _under_its_only_profile(found: Folders) -> Folders:
    """To leave out `--profile` must not lead to a fresh state, where all is yet to be done."""
    states = pairing.served_profiles(found.definitions, found.link)
    if not states or pairing.has_default_state(found.definitions):
        return found
    if len(states) > 1:
        raise Refusal(
            f"{found.definitions} is served under the profiles {', '.join(sorted(states))}; "
            'name one with --profile or JOBNET_PROFILE, or none with --profile ""'
        )
    ((profile, state),) = states.items()
    return found._replace(
        state=Path(state),
        passed_over_state=found.state,
        profile=profile,
        profile_is_remembered=True,
    )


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


def _may_use_variables(
    definitions: str | os.PathLike[str] | None, state: str | None = None, profile: str | None = None
) -> bool:
    """A job's variables are of its own engine, and not meant for a command that names another."""
    if not _is_in_job():
        return True
    if profile not in (None, os.environ.get("JOBNET_PROFILE", "")):
        return False
    named = ((definitions, "JOBNET_DIR"), (state, "JOBNET_STATE"))
    return all(_is_in_variable(path, variable) for path, variable in named if path)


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


def _find_state(folder: Path, link: Path | None, profile: str) -> Folders:
    """Find the state when no option or variable names it."""
    remembered = pairing.read_named_state(folder, link, profile)
    if remembered and _is_of_another_profile(Path(remembered.state), profile):
        remembered = None
    setting = read_state_setting(folder, profile)
    in_settings = setting.path
    if remembered and remembered.is_from_settings:
        agreed = _state_by_settings(setting, usual=Path(remembered.state))
        if agreed:
            return Folders(folder, agreed, link=link)
    state = in_settings or pairing.default_state(folder, link, profile)
    if remembered and Path(remembered.state) != state:
        usual = Path(remembered.state)
        return Folders(folder, usual, state_is_named=False, link=link, passed_over_state=state)
    if setting.mistake and not in_settings and not _is_known_to_be_usual(state):
        raise Refusal(
            f"{setting.mistake}; so the state is not known: mend that, or name it with --state"
        )
    return Folders(folder, state, state_is_named=in_settings is not None, link=link)


def _is_of_another_profile(state: Path, profile: str) -> bool:
    """`bind` may have given it to one since it was remembered."""
    return pairing.read_owner(state) is not None and pairing.read_profile(state) != profile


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
    """Refuse a state that belongs to another definitions folder, or to another profile."""
    # A default state was found from the folder.
    if folders.state_is_named or folders.passed_over_state:
        owner = pairing.read_owner(folders.state)
        if owner and not pairing.is_owner(folders.definitions, owner, folders.state):
            raise _wrong_folder(folders, served=owner.folder)
    check_profile(folders)


def check_profile(folders: Folders) -> None:
    """Refuse a profile that the folder lacks, and any but its own for a state that is in use."""
    kept = pairing.read_profile(folders.state)
    if folders.profile == kept:
        return
    check_profile_exists(folders)
    if any(os.path.exists(folders.state / name) for name in (DATABASE, CACHE)):
        raise Refusal(
            f"the state in {folders.state} has {in_words(kept)}, and cannot be used with "
            f"{in_words(folders.profile)}; check --profile, --state, JOBNET_PROFILE and "
            "JOBNET_STATE. To change it for good, stop its engine and run "
            f"`{_bind_command(folders, with_profile=True)}`"
        )


def check_profile_exists(folders: Folders) -> None:
    """One that has been served counts although its file has gone, as its last good settings do."""
    folder = folders.definitions
    profile = folders.profile
    if not profile or os.path.lexists(folder / overlay_file(profile)):
        return
    if profile not in pairing.served_profiles(folder, folders.link):
        raise Misuse(no_such_profile(profile, (file.name for file in folder.glob("_*"))))


def check_not_of_a_profile(named_state: str, served: Folders) -> None:
    """Refuse a request that has come to this engine for lack of `--profile`.

    Another user cannot read a state's profile, and so takes the folder's address for none.
    """
    if served.profile or named_state in ("", str(served.state)):
        return
    for profile, state in pairing.served_profiles(served.definitions, served.link).items():
        if state == named_state:
            raise Refusal(f"the state in {state} has {in_words(profile)}; add --profile {profile}")


def check_served(asked_for: str, served: Folders) -> None:
    """Refuse a request that is meant for another folder than the one that this engine serves."""
    if asked_for in ("", str(served.definitions)):
        return
    owner = pairing.read_owner(served.state) or Owner(served.definitions)
    # An engine follows only the link that it was started with.
    owner = owner._replace(folder=served.definitions, link=served.link)
    is_path = os.path.isabs(asked_for) and "\0" not in asked_for
    if not (is_path and pairing.is_owner(real_path(asked_for), owner, served.state)):
        asked = Folders(Path(asked_for), served.state, profile=served.profile)
        raise _wrong_folder(asked, served=served.definitions)


def check_usual_state(folders: Folders) -> None:
    """Refuse to serve a folder whose usual state was left out.

    Commands that need no locks just use the remembered state. But whoever starts an engine without
    its usual options may lack its usual environment too, and a state that is gone may be on a disk
    that is not mounted.
    """
    if folders.passed_over_state is None:
        return
    if folders.profile_is_remembered:
        raise Refusal(
            f"{folders.definitions} is served under {in_words(folders.profile)}; name it with "
            "--profile or JOBNET_PROFILE. An engine without it would not know what has been done; "
            'to have one beside it all the same, give --profile "" the first time'
        )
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


def _bind_command(folders: Folders, with_profile: bool = False) -> str:
    arguments = folders._replace(state_is_named=True).arguments()
    if with_profile and "--profile" not in arguments:
        arguments += ["--profile", ""]
    return shlex.join([PROGRAM, *arguments, "bind"])


def remember(folders: Folders, transient: bool) -> None:
    """Record that the folders belong together. The caller holds the locks."""
    definitions = folders.definitions
    profile = folders.profile
    pairing.write_owner(folders.state, definitions, _link_to_keep(folders, transient), profile)
    if not transient:
        pairing.write_served_profile(definitions, folders.link, profile, folders.state)
    if not folders.state_is_named:
        pairing.write_default_state(definitions, folders.state, profile)
        return
    is_from_settings = read_state_setting(definitions, profile).path == folders.state
    # A `run` on a scratch state must not take the folder from its usual one.
    if transient and not is_from_settings:
        return
    before = pairing.read_named_state(definitions, folders.link, profile)
    if before and Path(before.state) == folders.state:
        is_from_settings = is_from_settings or before.is_from_settings
    elif before and transient and not before.is_from_settings:
        return
    _remember_named_state(folders, is_from_settings)


def _remember_named_state(folders: Folders, is_from_settings: bool) -> None:
    named = NamedState(str(folders.definitions), str(folders.state), is_from_settings)
    pairing.write_named_state(named, folders.link, folders.profile)
    # A default state may be named too, as it is in a systemd unit.
    if folders.state.parent == pairing.default_states_folder():
        pairing.write_default_state(folders.definitions, folders.state, folders.profile)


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
    definitions = folders.definitions
    pairing.write_owner(folders.state, definitions, folders.link, folders.profile)
    pairing.write_served_profile(definitions, folders.link, folders.profile, folders.state)
    is_from_settings = read_state_setting(definitions, folders.profile).path == folders.state
    _remember_named_state(folders, is_from_settings)
