import json
import os
import sys
import time


class Truth:
    """What one checkout knows of its own lock."""

    def __init__(self, last_statement):
        self.last_statement = last_statement
        self.facts = {"asked": time.time(), "released": 0}

    def granted(self):
        """Is called on the line after the one that took the lock."""
        caller = sys._getframe(1)
        self.facts["granted"] = time.time()
        self.facts["line"] = "%s:%d" % (os.path.relpath(caller.f_code.co_filename), caller.f_lineno - 1)
        self.facts["statement"] = self.last_statement()

    def pause(self):
        print(json.dumps(self.facts), flush=True)
        time.sleep(float(os.environ["HOLD"]))

    def released(self):
        self.facts["released"] = time.time()
        print(json.dumps(self.facts), flush=True)
