"""The app's label, since "sites" is Django's own."""

from django.apps import AppConfig


class SitesConfig(AppConfig):
    name = "sites"
    label = "supply"
