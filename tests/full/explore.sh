#!/usr/bin/env bash
# Explores the consoles with planted bugs. Its arguments go to pytest.
set -euo pipefail
# shellcheck source=.ci/env
source "$(dirname "$0")/../../.ci/env"
cd "$VPOD_ROOT"

.ci/python-setup
target/python/bin/pytest -q -n 6 -p no:cacheprovider tests/consoles "$@"
