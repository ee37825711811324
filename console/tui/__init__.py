"""The console: a tree of jobnets, a pane about the cursor's row, and a key for each repair.

It is a client of the engine's socket, even when the engine runs in the same process. Views come in
through the feed, and commands go out through it. Each part imports only those below it:

    app         builds the screen, and passes Textual's events on
    controller  takes each key, to the open dialog or to an action
    mouse       turns clicks and the wheel into keys
    actions/    what the keys do
    workspace   the tree and the panes: which are in view, and which has the keys
    panes/      Log, Flow, Timeline, Info, Events, Plan, Night and Grid
    dialogs/    choices, menus, forms, the prompt and the search of all logs
    widgets/    the tree and the bars, drawn as lines of text
    data/       the feed from the engine, and the rows that its views add up to
    theme       colours and symbols
    signals     answers a hang-up even while the screen is stuck

`console.cli.launch` attaches to an engine or hosts one, and runs the app.

To add a pane, see `panes.registry`; an action, `actions.registry`; a kind of row, `data.rows`.
"""
