from django.contrib.auth.models import AbstractUser


class User(AbstractUser):
    """Django's user under our own name, because the model cannot be swapped once a database exists."""
