import os
import traceback
from urllib.parse import quote

from django.db import connection


def middleware(get_response):
    def respond(request):
        def tag(execute, sql, params, many, context):
            ours = [f for f in traceback.extract_stack() if f.filename.startswith(os.getcwd()) and "-packages" not in f.filename]
            caller = next((f for f in reversed(ours) if f.filename != __file__), ours[-1])
            file = "%s:%d" % (os.path.relpath(caller.filename), caller.lineno)
            route = request.resolver_match.route if request.resolver_match else ""
            tags = {"file": file, "route": route, "traceparent": request.headers.get("traceparent", "")}
            comment = ",".join("%s='%s'" % (key, quote(value)) for key, value in tags.items())
            return execute("%s /*%s*/" % (sql, comment if params is None else comment.replace("%", "%%")), params, many, context)

        with connection.execute_wrapper(tag):
            return get_response(request)

    return respond
