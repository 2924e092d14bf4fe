import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("triton", reason="torch includes Triton on Linux only")

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["80", "90"])
def test_triton_kernels_compile_without_atomics(architecture):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, "-m", "tests.triton_compilation", architecture]
    output = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    expected = {
        f"{architecture} {path.stem} {name}"
        for path in (ROOT / "lvngsl/ops/triton").rglob("*.py")
        for name in re.findall(r"^def (\w+_kernel)\(", path.read_text(), re.MULTILINE)
    }
    assert len(expected) > 10 and set(output.splitlines()) == expected
