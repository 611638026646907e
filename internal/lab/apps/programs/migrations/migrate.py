"""Runs the migrations that Django's own applications ship with, and then some of a shop's."""
import os

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, models

APPS: list[str] = ["contenttypes", "auth", "sessions", "sites", "flatpages", "redirects"]
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.mysql", "HOST": "127.0.0.1", "PORT": os.environ["PORT"], "USER": "root", "NAME": "shop"}},
    INSTALLED_APPS=["django.contrib." + app for app in APPS],
    SECRET_KEY="only-for-the-lab",
)
django.setup()
call_command("migrate", verbosity=0, skip_checks=True)

from django.contrib.auth.models import Group  # noqa: E402

with connection.schema_editor() as editor:
    for name, field in [("note", models.TextField(null=True)), ("rank", models.IntegerField(default=0, db_index=True)), ("meta", models.JSONField(default=dict))]:
        field.set_attributes_from_name(name)
        field.model = Group
        editor.add_field(Group, field)
