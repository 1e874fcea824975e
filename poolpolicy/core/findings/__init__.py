"""Stored findings, and the webhooks that tell people of them and of other events."""
