"""Routes."""

urlpatterns: list = []
api_urlpatterns: list = []
