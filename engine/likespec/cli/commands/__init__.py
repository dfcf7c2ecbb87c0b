"""One module for each command: its docstring is the help, `configure` adds options and `execute` does the work."""
