from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from fleet.accounts.access import needs
from fleet.accounts.models import Role

app_name = "accounts"
urlpatterns = [
    path("login/", LoginView.as_view(template_name="accounts/login.html", next_page="runs:list"), name="login"),
    path("logout/", needs(Role.DRIVER)(LogoutView.as_view(next_page="accounts:login")), name="logout"),
]
