"""Chooses the targets of a command that is given several, wildcards or `--problems`.

Nothing here acts. The client sends an ordinary command to each target that is chosen, so each is
checked and audited as if it had been typed alone. `wildcards` and `problems` find the candidates,
and `selection` tries the command on them.
"""
