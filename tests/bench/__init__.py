"""Real programs for the tests: HTCondor daemons, Chromium and the product itself."""
