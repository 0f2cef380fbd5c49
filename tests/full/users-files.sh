#!/usr/bin/env bash
# Fills a games root, an output folder and a lab's pods with a user's own files and keys. Then both
# fixtures, `run`, `explore` and `lease run` go over them with their defaults, and no byte may change.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh

if is_outside; then
    .ci/need dotnet xbuild mono jq zip
    .ci/python-setup
    dotnet build --disable-build-servers --configuration Release --verbosity quiet sdk/dotnet/Vpod.slnx
fi
isolate "$@"
enter_scratch
PATH=$VPOD_BIN:$VPOD_ROOT/target/python/bin:$PATH

mkdir -p Games/Mine out/hides-a-failed-mission.lost-pod vpod-traces package/Demo
for file in Games/notes.txt Games/Mine/mine.exe out/{index.html,junit.xml,report.json,trace.zip} \
    out/hides-a-failed-mission.lost-pod/scenario.toml vpod-traces/mine.zip package/Demo/demo.exe; do
    echo "the user's own $file" >"$file"
done
(cd package && zip -qr ../demo.zip Demo)

start_server bay1 vpod-server --data-dir bay1 --games-root Games
start_server bay2 vpod-server --data-dir bay2 --pods 2 --bind 127.0.0.11
cat >lab.toml <<END
servers.bay1.address = $(jq .listen bay1.json)
servers.bay2.address = $(jq .listen bay2.json)
END
vpodctl --lab lab.toml console configure --all
vpodctl --lab lab.toml console install --all demo.zip --exe Demo/demo.exe --name Demo
find Games out vpod-traces bay1/pods bay2/pods "$VPOD_HOME/console" -type f -exec sha256sum {} + >sums
(($(grep -c 'TeslaKeyStore.key\|LaunchApps.json\|demo.exe' sums) == 9)) || fail "the pods lack files: $(<sums)"

cat >test_console.py <<END
import pytest

@pytest.mark.parametrize("turn", range(2))
def test_a_mission(vpod, turn):
    vpod.vpodctl("console", "mission", "--all", "--drive-clock")
END
csharp=(dotnet "$VPOD_ROOT/target/dotnet/bin/Vpod.Tests/release_net10.0/Vpod.Tests.dll" TwoMissions)
leaves_all() { # CODE COMMAND...
    exits "$@"
    sha256sum --check --quiet sums || fail "${*:2} changed the user's files"
    # The keys must still open the launchers, and the apps still be registered.
    vpodctl --lab lab.toml console launch --all Demo >/dev/null
    passed "${*:2}"
}
over_the_lab() { # COMMAND...
    leaves_all 0 env VPOD_SERVER=127.0.0.1:7501 VPOD_LEASED_ADDRESSES=127.0.0.1 "$@"
    leaves_all 0 vpodctl --lab lab.toml lease run --count 3 -- "$@"
    leaves_all 0 vpodctl --lab lab.toml run --pods 3 -- "$@"
}
over_the_lab pytest -q -p no:cacheprovider
over_the_lab "${csharp[@]}"

hides_failures=(sh -c 'vpodctl console mission --drive-clock; true')
leaves_all 1 env VPOD_LAB=lab.toml vpodctl run --pods 3 -- false
leaves_all 3 env VPOD_LAB=lab.toml vpodctl explore --pods 3 --only power-off --out out -- "${hides_failures[@]}"
leaves_all 3 env VPOD_GAMES_ROOT=Games VPOD_DATA_DIR=bay1 \
    vpodctl explore --pods 1 --only crash --fail-fast --out out -- "${hides_failures[@]}"

# A wipe that is asked for takes what vPOD installed, and no more.
exits 0 vpodctl --lab lab.toml restore --all --wipe
[[ ! -e Games/Demo ]] || fail "the installed game is still there"
grep -E ' Games/(notes|Mine)' sums | sha256sum --check --quiet
has "$said" "notes.txt"
passed "a wipe leaves the user's files in the games root, and says so"
