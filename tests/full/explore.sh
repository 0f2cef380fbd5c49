#!/usr/bin/env bash
# Explores the console with planted bugs. Its arguments go to pytest.
set -euo pipefail
# shellcheck source=.ci/env
source "$(dirname "$0")/../../.ci/env"
cd "$VPOD_ROOT"

.ci/python-setup
target/python/bin/pytest -q -p no:cacheprovider tests/consoles "$@"
