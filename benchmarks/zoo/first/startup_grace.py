# cause: pause cpu_load
"""A fixed sleep stands in for waiting until a helper process is ready."""

import os
import subprocess
import sys
import tempfile
import time

with tempfile.TemporaryDirectory() as folder:
    ready = os.path.join(folder, "ready")
    work = f"sum(range(2_000_000)); open({ready!r}, 'w').close()"
    helper = subprocess.Popen([sys.executable, "-S", "-c", work])
    time.sleep(0.15)
    started = os.path.exists(ready)
    helper.wait()
if not started:
    raise ConnectionError("the helper is not up")
