import os
import secrets
import time

import django
from django.conf import settings
from django.db import reset_queries
from django.http import HttpRequest
from django.urls import path

settings.configure(
    DEBUG=True,  # so that the connection keeps its statements
    INSTALLED_APPS=["shop"],
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={"default": {"ENGINE": "django.db.backends.mysql", "HOST": "127.0.0.1", "PORT": os.environ["PORT"], "USER": "shop", "NAME": "shop"}},
)
django.setup()

from shop import tags, views

route = path("api/checkout/", lambda request: views.checkout(customer_id=1))
serve = tags.middleware(route.callback)
while True:
    request = HttpRequest()
    request.resolver_match = route.resolve("api/checkout/")
    request.META["HTTP_TRACEPARENT"] = "00-%s-%s-01" % (secrets.token_hex(16), secrets.token_hex(8))
    serve(request)
    time.sleep(float(os.environ.get("PAUSE_AFTER", 0)))
    reset_queries()
