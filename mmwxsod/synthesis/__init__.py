"""Weather, and the tools that build, fetch and inspect datasets. Importing this package loads no torch."""
