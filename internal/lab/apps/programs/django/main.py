import os

import django
from django.conf import settings
from django.db import connection, reset_queries

settings.configure(
    DEBUG=True,  # so that the connection keeps its statements
    INSTALLED_APPS=["shop"],
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={"default": {"ENGINE": "django.db.backends.mysql", "HOST": "127.0.0.1", "PORT": os.environ["PORT"], "USER": "shop", "NAME": "shop"}},
)
django.setup()

from shop import tags, views

while True:
    with connection.execute_wrapper(tags.tagger("api/checkout/")):
        views.checkout(customer_id=1)
    reset_queries()
