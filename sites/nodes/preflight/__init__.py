"""What our files would do on top of the config that nodes, schedds and negotiators already have."""
