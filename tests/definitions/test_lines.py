"""The line of each key."""

from engine.definitions.lines import key_lines


def test_lines_are_found_in_any_spelling():
    text = '''\
a = """
[not.a.table]
x = 1""" # b = 2
[ "t.1" . 'u' ]
list = [ 1.5, { k = "}" },
  { k = [ 2027-01-04 09:00:00 ] },
]
[[s]]
[[s]]
d.e = 1
[s.sub]
f = 1
'''
    lines = key_lines(text)
    wanted = {
        ("a",): 1,
        ("t.1", "u", "list", 1, "k"): 5,
        ("t.1", "u", "list", 2, "k"): 6,
        ("s", 1, "d", "e"): 10,
    }
    assert lines.items() >= (wanted | {("s", 1): 9, ("s", 1, "sub", "f"): 12}).items()
    assert ("b",) not in lines and ("not",) not in lines
