"""The `limner` command: parse, call, print."""
