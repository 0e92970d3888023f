"""Running the commands of a page, as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

from kit.needs import tool
from kit.project import REPOSITORY


def page(name):
    return (REPOSITORY / name).read_text()


def blocks(text, language="sh"):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run(folder, *scripts, **variables):
    """Each command has to exit 0, or as its `# exit N` says. Returns what they printed."""
    expecting = r"code=0; \1 || code=$?; [ $code = \2 ]"
    script = re.sub(r"(?m)^(.*?) +# exit (\d).*", expecting, "".join(scripts))
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [tool("bash"), "-euxc", script]
    environment = os.environ | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
