"""Dialogs. One is open at a time, has every key while it is, and is left with Esc.

They are plain objects and not Textual screens or widgets, which take their keys from queues of
their own. Over a slow link, where `/stock` arrives all at once, the letters would then act as
commands before the field had the focus. A dialog here has the very next key.
"""
