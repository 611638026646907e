import os
import secrets
import traceback
from urllib.parse import quote


def tagger(route):
    trace = "00-%s-%s-01" % (secrets.token_hex(16), secrets.token_hex(8))

    def tag(execute, sql, params, many, context):
        ours = [frame for frame in traceback.extract_stack()[:-1] if frame.filename.startswith(os.getcwd())]
        tags = {"file": "%s:%d" % (os.path.relpath(ours[-1].filename), ours[-1].lineno), "route": route, "traceparent": trace}
        comment = ",".join("%s='%s'" % (key, quote(value)) for key, value in tags.items())
        if params is not None:
            comment = comment.replace("%", "%%")
        return execute("%s /*%s*/" % (sql, comment), params, many, context)

    return tag
