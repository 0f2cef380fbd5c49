"""Prints the licence notices of all that the programs contain, for Linux and for Windows."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

TARGETS = ("x86_64-unknown-linux-gnu", "x86_64-pc-windows-gnu")
NOTICE = re.compile(r"licen[cs]e|copying|notice|copyright", re.IGNORECASE)
# Debian's files for the runtimes that are linked into the Windows programs.
MINGW = {
    "the mingw-w64 runtime": "/usr/share/doc/mingw-w64-common/copyright",
    "GCC's runtime": "/usr/share/doc/gcc-mingw-w64-base/copyright",
}


def output(command: str) -> str:
    return subprocess.check_output(command.split(), encoding="utf-8")


def main() -> None:
    targets = " ".join(f"--target {it}" for it in TARGETS)
    tree = output(f"cargo tree --locked --edges normal,no-proc-macro --prefix none {targets}")
    linked = set(re.findall(r"(?m)^(\S+) v(\S+)", tree))
    owners: dict[str, list[str]] = defaultdict(list)
    print("The vPOD programs contain these libraries. The texts of their licences follow.\n")
    print("The Rust standard library: MIT OR Apache-2.0, https://github.com/rust-lang/rust")
    for target in TARGETS:
        metadata = output(f"cargo metadata --locked --format-version 1 --filter-platform {target}")
        for crate in json.loads(metadata)["packages"]:
            if crate["source"] and (identity := (crate["name"], crate["version"])) in linked:
                linked.remove(identity)
                name, folder = " ".join(identity), Path(crate["manifest_path"]).parent
                files = [it for it in sorted(folder.rglob("*")) if is_notice(it)]
                authors = "" if files else f", by {', '.join(crate['authors']) or 'its authors'}"
                print(f"{name}: {crate['license']}, {crate['repository']}{authors}")
                for file in files:
                    owners[file.read_text("utf-8", "replace").strip()].append(name)
    for name, path in MINGW.items():
        owners[Path(path).read_text("utf-8")].append(f"{name}, on Windows only")
    for text, names in owners.items():
        print(f"\n{'=' * 80}\n{', '.join(names)}\n\n{text}")
    if len(linked) != 1:
        sys.exit(f"no notice was found for {linked}")


def is_notice(path: Path) -> bool:
    return bool(NOTICE.match(path.name)) and path.is_file() and path.suffix != ".rs"


if __name__ == "__main__":
    main()
