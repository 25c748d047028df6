import subprocess
import sys

code = "raise ValueError('the cell holds &lt;b&gt; and <br> in its **name**')"
sys.exit(subprocess.run([sys.executable, "-I", "-c", code]).returncode)
