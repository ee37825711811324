"""Compares what an earlier release has printed as JSON with what this one prints."""


def is_within(old, new):
    """Later releases may add fields."""
    if isinstance(old, dict):
        return all(key in new and is_within(old[key], new[key]) for key in old)
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new
