"""The `edge-*` commands. Each imports its heavy dependencies late, so that `--help` is instant."""
