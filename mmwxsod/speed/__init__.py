"""`mmwxsod bench`. Each suite is a module whose `run(quick)` yields a `Row` for each thing that it times."""
