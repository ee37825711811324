"""Rules that every entry in the list of actions must keep."""

from console.tui.actions.registry import ACTION_BY_KEY, ACTIONS


def test_no_key_has_two_actions():
    keys = [key for action in ACTIONS for key in action.keys]
    assert sorted(keys) == sorted(ACTION_BY_KEY)


def test_only_upper_case_keys_operate():
    keys = [key for key, action in ACTION_BY_KEY.items() if action.operates]
    assert keys
    assert all(key.isupper() for key in keys)
