"""Roles, API tokens and sign-in."""
