"""Puts the generated code and both programs into the wheel.

The programs come from the folder that VPOD_BIN names, or else cargo builds them. deploy/package
also sets VPOD_WHEEL_PLATFORM, the wheel's tag, and VPOD_NOTICES, a file of licence notices.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent


def programs(suffix: str) -> list[Path]:
    if folder := os.environ.get("VPOD_BIN"):
        return [Path(folder, name + suffix) for name in ("vpod-server", "vpodctl")]
    if not shutil.which("cargo"):
        raise RuntimeError(
            "the programs need Rust (https://rustup.rs); or set VPOD_BIN to a folder that has them"
        )
    build = ["cargo", "build", "--release", "--locked", "--bins"]
    lines = subprocess.check_output([*build, "--message-format=json-render-diagnostics"], cwd=HERE)
    built = (json.loads(line).get("executable") for line in lines.splitlines())
    return [Path(it) for it in built if it]


# Its type parameters differ between versions of hatchling.
class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        subprocess.run([sys.executable, HERE / "generate.py"], check=True)
        if version == "editable":
            return
        native = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        platform = os.environ.get("VPOD_WHEEL_PLATFORM", native)
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        for program in programs(".exe" if platform.startswith("win") else ""):
            build_data["shared_scripts"][str(program.resolve(strict=True))] = program.name
        if notices := os.environ.get("VPOD_NOTICES"):
            build_data["extra_metadata"][notices] = Path(notices).name
