"""The tree and the bars, and the `Canvas` on which they and the panes are drawn."""
