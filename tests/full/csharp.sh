#!/usr/bin/env bash
# Compiles the C# example with Mono, and runs it.
set -euo pipefail
cd "$(dirname "$0")/../.."

.ci/need mcs mono
mkdir -p target/csharp
mcs -warnaserror -r:System.Net.Http -r:System.Web.Extensions \
    -out:target/csharp/Example.exe examples/csharp/*.cs
mono target/csharp/Example.exe
