"""The rules of scheduling, as pure code: no clock, file, process or database.

Everything enters through `scheduler.Scheduler.handle`, as one of the records in `inputs`. The rules
change the state in memory, and leave a `changes.Changes` that says what to store and what to do.

    commands/   what operators may do, and why not
    triggers/   across generations: schedules, start conditions, sets, admission and slots
    flow/       within one generation: whose turn it is, attempts, chains and reruns
    ledger      which work has been done, for which business date
    problems    what needs a person, and `notices`, which tells them

Each of these uses only those below it.
"""
