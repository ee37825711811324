"""The panes beside the tree. Each shows one side of the cursor's row; `registry` lists them."""
