"""Django's own pages for logging in and for passwords, as this site uses them."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import views
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.urls import reverse_lazy

from fleet.accounts import throttle


class ThrottledForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {"invalid_login": "The username or password is wrong."}

    def clean(self) -> dict[str, Any]:
        assert self.request is not None
        username = self.cleaned_data.get("username", "")
        if not throttle.admit(self.request, username):
            raise ValidationError(f"Too many wrong passwords. Try again in {throttle.WINDOW.seconds // 60} minutes.")
        cleaned = super().clean()
        if self.user_cache:
            throttle.forgive(self.request, username)
        return cleaned


class Login(views.LoginView):
    template_name = "accounts/login.html"
    form_class = ThrottledForm


class Welcome(views.PasswordResetConfirmView):
    template_name = "accounts/password.html"
    post_reset_login = True
    success_url = "/"


class ChangePassword(views.PasswordChangeView):
    template_name = "accounts/password.html"
    success_url = reverse_lazy("accounts:account")

    def form_valid(self, form: PasswordChangeForm) -> HttpResponse:
        messages.success(self.request, "Your password is changed, and your other logins have ended.")
        return super().form_valid(form)
