from django.urls import URLPattern

app_name = "captures"
urlpatterns: list[URLPattern] = []
