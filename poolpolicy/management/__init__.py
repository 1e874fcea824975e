"""What the commands do: keep the home, run the server, hand out credentials."""
