#!/usr/bin/env bash
# Lints the fuzz targets, and runs each for a few seconds.
set -euo pipefail
cd "$(dirname "$0")/../.."

cargo fmt --manifest-path tests/fuzz/Cargo.toml --check
cargo clippy --locked --manifest-path tests/fuzz/Cargo.toml --all-targets -- -D warnings
tests/fuzz/run 3
