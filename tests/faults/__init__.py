"""The real server while things break, and under many writers."""
