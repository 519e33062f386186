from django.contrib.auth.views import LogoutView
from django.urls import path

from fleet.accounts import logins, views
from fleet.accounts.access import needs
from fleet.accounts.models import Role

app_name = "accounts"
urlpatterns = [
    path("login/", logins.Login.as_view(), name="login"),
    path("logout/", needs(Role.DRIVER)(LogoutView.as_view()), name="logout"),
    path("welcome/<uidb64>/<token>/", logins.Welcome.as_view(), name="welcome"),
    path("account/", views.account, name="account"),
    path("account/password/", needs(Role.DRIVER)(logins.ChangePassword.as_view()), name="password"),
    path("account/tokens/<int:token_id>/revoke/", views.revoke_token, name="revoke_token"),
    path("people/", views.people, name="people"),
    path("people/audit/", views.audit_log, name="audit"),
    path("people/<int:person_id>/", views.person, name="person"),
    path("people/<int:person_id>/invite/", views.invite, name="invite"),
    path("people/<int:person_id>/deactivate/", views.deactivate, name="deactivate"),
]
