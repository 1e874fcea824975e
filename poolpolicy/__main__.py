"""Makes `python -m poolpolicy` the same as the `poolpolicy` command."""

from poolpolicy.cli import main

main()
