#!/usr/bin/env bash
# Installs the packages in the given folder outside the checkout, with no Rust, and types the README's first tests.
set -euo pipefail
source "$(dirname "$0")/../../../.ci/env"
source "$VPOD_ROOT/tests/full/lib/checks.sh"

"$VPOD_ROOT/.ci/need" dotnet xbuild mono nunit-console
enter_scratch
ln -s "$1" packages
unset VPOD_BIN
python3 -m venv venv
mkdir tools
ln -s "$(command -v dotnet)" tools
PATH=$PWD/venv/bin:$PWD/tools:/usr/bin:/bin
! command -v cargo || fail "Rust is on PATH"
export NUGET_PACKAGES=$PWD/nuget PIP_QUIET=1
typed() { blocks README.md sh | grep -E "^($1)" | bash -e; }
trace_opens() { has "$("$1" log vpod-traces/*.zip)" "delay"; } # VPODCTL

blocks README.md python >test_console.py
typed 'pip|pytest'
pytest -q -p no:cacheprovider "$VPOD_ROOT/examples/python" --rootdir . -c /dev/null
sed -i 's/flew=1/flew=2/' test_console.py
exits 1 pytest
has "$said" "test_console.py:4: VpodError"
trace_opens vpodctl
passed "Python: the first test passes, and a failing one leaves a trace"

mkdir programs
cp venv/bin/{vpod-server,vpodctl} programs
pip uninstall --yes pytest-vpod
exits 1 pip install "git+file://$VPOD_ROOT#subdirectory=sdk/python"
has "$said" "need Rust"
VPOD_BIN=$PWD/programs pip install "git+file://$VPOD_ROOT#subdirectory=sdk/python"
blocks README.md python >test_console.py
pytest -q test_console.py
pip uninstall --yes pytest-vpod
passed "Python: it installs from a git URL"

typed 'dotnet new'
blocks README.md csharp >first/Program.cs
typed 'dotnet (add|run)'
cd first
dotnet publish --no-restore --disable-build-servers --verbosity quiet --output published
for program in {bin/Release/net10.0,published}/vpod-programs/{vpod-server,vpodctl}; do
    [[ $(stat -c %A "$program") == *r?x ]] || fail "other users cannot run $program"
done
passed ".NET: the built and the published programs are executable for other users"
sed -i 's/flew: 1/flew: 2/' Program.cs
exits 134 dotnet run --no-restore --disable-build-servers
has "$said" "Program.cs:line 9"
trace_opens bin/Debug/net10.0/vpod-programs/vpodctl
passed ".NET: the first test passes, and a failing one leaves a trace"

mkdir ../nunit && cd ../nunit
cat >Tests.csproj <<END
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net48</TargetFramework>
    <LangVersion>latest</LangVersion>
    <TreatWarningsAsErrors>true</TreatWarningsAsErrors>
    <AutomaticallyUseReferenceAssemblyPackages>false</AutomaticallyUseReferenceAssemblyPackages>
    <SignAssembly>true</SignAssembly>
    <AssemblyOriginatorKeyFile>$VPOD_ROOT/sdk/dotnet/Vpod/Vpod.snk</AssemblyOriginatorKeyFile>
    <FrameworkPathOverride>/usr/lib/mono/4.8-api</FrameworkPathOverride>
  </PropertyGroup>
  <ItemGroup><Reference Include="$(echo /usr/lib/cli/nunit.framework-*/nunit.framework.dll)" /></ItemGroup>
</Project>
END
cp "$VPOD_ROOT"/examples/csharp/*.cs .
as_test() { # MISSIONS
    echo "[NUnit.Framework.Test] public async System.Threading.Tasks.Task Flew_$1() {"
    blocks README.md csharp | sed "1,2d; s/flew: 1/flew: $1/"
    echo "}"
}
{ blocks README.md csharp | sed 2q && echo "using System; public class First { $(as_test 1) $(as_test 2) }"; } >First.cs
dotnet add package Vpod --source "$PWD/../packages" >/dev/null
dotnet build --no-restore --disable-build-servers --verbosity quiet --output out
exits 1 nunit-console -noxml out/Tests.dll
has "$said" "Tests run: 4, Errors: 1, Failures: 0"
has "$said" "First.Flew_2"
# MSTest copies only the assemblies like this, for a test with [DeploymentItem].
mkdir deployed && cp out/*.dll deployed
exits 1 nunit-console -noxml deployed/Tests.dll
has "$said" "Tests run: 4, Errors: 1, Failures: 0"
cd out
trace_opens vpod-programs/vpodctl
passed "Mono with NUnit: the first test and the examples pass, and a failing one leaves a trace"
