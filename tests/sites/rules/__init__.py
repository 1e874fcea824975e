"""What our files make real HTCondor daemons do."""
