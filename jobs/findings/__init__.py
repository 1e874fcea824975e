"""The checks of a poll's slots and jobs."""
