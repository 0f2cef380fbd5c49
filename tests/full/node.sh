#!/usr/bin/env bash
# Runs the TypeScript example, and Connect's own client against the server.
set -euo pipefail
cd "$(dirname "$0")/../.."

.ci/npm-setup
npx tsc -p examples/typescript --outDir target/typescript
VPOD_PROTO=proto node --test --test-reporter=spec target/typescript/*.test.js tests/connect/*.test.js
