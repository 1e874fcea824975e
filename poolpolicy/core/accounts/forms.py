"""The forms of the sign-in and account pages. The services hold the rules."""

from django import forms
from django.contrib.auth.forms import UsernameField

from poolpolicy.core.accounts.models import Role


def _password(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, max_length=1000, widget=widget, help_text=help_text)


class SignInForm(forms.Form):
    username = UsernameField(label="User name", max_length=150, widget=forms.TextInput({"autofocus": True}))
    password = _password("Password", "current-password")


class PasswordForm(forms.Form):
    old_password = _password("Present password", "current-password")
    new_password = _password("New password", "new-password", "At least 10 characters.")
    repeated = _password("New password again", "new-password")

    def clean_repeated(self) -> str:
        if self.cleaned_data["repeated"] != self.cleaned_data.get("new_password"):
            raise forms.ValidationError("This differs from the new password. Type both again.")
        return self.cleaned_data["repeated"]


class TokenForm(forms.Form):
    name = forms.CharField(label="Token name", max_length=100, help_text="What it is for.")
    days = forms.IntegerField(label="Days until it expires", required=False, initial=90, help_text="Empty: never.")
    read_only = forms.BooleanField(label="Read-only", required=False)


class NewUserForm(forms.Form):
    username = forms.CharField(label="User name", max_length=150)
    role = forms.ChoiceField(
        choices=Role.choices,
        initial=Role.VIEWER,
        help_text=(
            "A user sees only the jobs and usage of that name. A viewer reads everything. A coordinator also edits "
            "and publishes. An admin also manages targets and accounts."
        ),
    )
