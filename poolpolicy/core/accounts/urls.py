"""Where the pages and routes of accounts are served."""

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path
from rest_framework.routers import SimpleRouter

from poolpolicy.core.accounts import api, views

urlpatterns = [
    path("sign-in/", views.SignIn.as_view(), name="sign-in"),
    path("sign-on/", views.StartSignOn.as_view(), name="sign-on"),
    path("sign-on/return/", views.finish_sign_on, name="sign-on-return"),
    path("sign-out/", login_not_required(LogoutView.as_view()), name="sign-out"),
    path("account/", views.account, name="account"),
    path("account/tokens/<int:pk>/revoke/", views.revoke_token, name="token-revoke"),
    path("accounts/", views.accounts, name="accounts"),
    path("accounts/<int:pk>/", views.update_account, name="account-update"),
    path("accounts/<int:pk>/password/", views.reset_password, name="account-reset-password"),
]
router = SimpleRouter()
router.register("accounts", api.AccountViewSet, basename="api-account")
router.register("tokens", api.TokenViewSet, basename="api-token")
api_urlpatterns = router.urls
