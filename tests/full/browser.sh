#!/usr/bin/env bash
# Drives the live display in Chromium and Firefox. Arguments name test files; the default is all.
set -euo pipefail
cd "$(dirname "$0")/../.."

.ci/need chromium firefox-esr openssl
.ci/npm-setup
[ $# -gt 0 ] || set -- tests/browser/*.test.js
node --test --test-reporter=spec --test-concurrency=1 "$@"
