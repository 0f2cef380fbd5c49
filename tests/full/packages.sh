#!/usr/bin/env bash
# Makes the packages with the dev profile, and uses each as its user would.
# With a folder as its argument, it tries the packages in there instead, such as a release's.
set -euo pipefail
packages=$(realpath -m "${1:-$(dirname "$0")/../../target/tmp/packages}")
cd "$(dirname "$0")/../.."
source .ci/env
source tests/full/lib/checks.sh
source tests/full/lib/namespaces.sh
source tests/full/lib/wine.sh

installs=$VPOD_ROOT/target/tmp/installs
install_with_cargo() { # NAME SOURCE...
    # Shares the compiled dependencies, and leaves the programs in target/debug alone.
    CARGO_BUILD_BUILD_DIR=$VPOD_ROOT/target CARGO_INCREMENTAL=0 cargo install --locked --debug \
        --quiet --target-dir "$installs/target" --root "$installs/$1" "${@:2}"
}
if is_outside; then
    .ci/need wine unzip jq curl
    rm -rf "$installs" target/tmp/packages
    (($#)) || deploy/package --profile dev --out "$packages"
    mkdir -p "$installs/source"
    tar -xf "$packages"/vpod-*.crate -C "$installs/source" --strip-components 1 --touch
    install_with_cargo crate --path "$installs/source"
    install_with_cargo git --git "file://$VPOD_ROOT" --rev "$(git rev-parse HEAD)" vpod
    rm -rf "$installs/source"
    bash tests/full/lib/first-tests.sh "$packages"
fi
isolate "$packages"
enter_scratch
(cd "$packages" && sha256sum --check --quiet SHA256SUMS)

cp -r "$installs"/{crate,git} .
mkdir archive
tar -xf "$packages"/vpod-*-linux-*.tar.gz -C archive --strip-components 1
for route in crate git archive; do
    start_server $route $route/bin/vpod-server --pods 2 --ephemeral --free-addresses
    $route/bin/vpodctl --local console mission --all --drive-clock
    has "$(curl --silent --noproxy '*' "$(jq -r .url $route.json)")" "<title>"
    stop_server
    passed "the programs from the $route fly a mission and serve the page"
done
sysroot=$VPOD_TOOLS/$(uname -m)-conda-linux-gnu/sysroot
on_old_glibc=("$sysroot"/lib64/ld-linux-*.so.* --library-path "$sysroot/lib64:$VPOD_TOOLS/lib")
start_server old "${on_old_glibc[@]}" archive/bin/vpod-server --isolated
has "$(<"/proc/$server/maps")" libc-2.17.so
"${on_old_glibc[@]}" archive/bin/vpodctl --local console mission --drive-clock
stop_server
passed "the archive's programs run on glibc 2.17"

manual=archive/share/doc/vpod
has "$(<$manual/THIRD-PARTY-NOTICES.txt)" "tokio "
for page in $manual/README.md "$manual"/{docs,docs/reference,docs/maintainers,examples}/*.md; do
    while read -r link; do
        [[ -e $(dirname "$page")/$link ]] || fail "$page links to $link, which the archive lacks"
    done < <(grep -oP '\]\(\K[^)#:]+(?=[)#])' "$page")
done
passed "the archive has the notices, and all that its pages link to"

for program in vpod-server vpodctl; do
    bash -c "source archive/share/bash-completion/completions/$program && complete -p $program"
done

export WINEPREFIX=$scratch/wine WINEDEBUG=-all VPOD_HOME='C:\vPOD'
# Wine hands a URL to xdg-open.
mkdir browser
printf '#!/bin/sh\necho "$@" >%s/opened\n' "$scratch" >browser/xdg-open
chmod +x browser/xdg-open
PATH=$scratch/browser:$PATH
create_wine_prefix
unzip -q "$packages"/vpod-*-windows-*.zip
mv vpod-*-windows-* desktop
unzip -qj "$packages"/*win_amd64.whl '*.exe' -d wheel
unzip -qj "$packages"/*.nupkg '*.exe' -d nupkg
for program in {wheel,nupkg}/{vpod-server,vpodctl}.exe; do cmp "$program" "desktop/${program#*/}"; done
ctl() { wine desktop/vpodctl.exe "$@" </dev/null 2>>vpodctl.log; }
end_wine() {
    kill -KILL "$server"
    wait "$server" 2>/dev/null || true
    wineserver --wait
}

# As after a double click: no flags, and nobody reads the output.
wine desktop/vpod-server.exe </dev/null >/dev/null 2>&1 &
server=$!
eventually grep -qs "ready" desktop/vpod.log
eventually grep -qs "http://127.0.0.1:7501/" opened
ctl console mission --drive-clock
end_wine
passed "the Windows archive opens the page, writes its log and flies a mission"

cp desktop/vpod.toml plain.toml
mkdir desktop/MyAdapter
x86_64-w64-mingw32-gcc -o desktop/MyAdapter/MyAdapter.exe "$VPOD_ROOT/tests/full/wine/adapter.c" -lws2_32
sed -i -E 's/^#([a-z])/\1/' desktop/vpod.toml
rm opened
wine desktop/vpod-server.exe </dev/null >/dev/null 2>&1 &
server=$!
eventually grep -qs "http://127.0.0.11:7501/" opened
pods=$(ctl status --json | jq -c '[.pods[] | select(.provisioning.provisioned and .adaptedLinks != []) | .address]')
[[ $pods == "$(jq -nc '[range(11; 19) | "127.0.0.\(.)"]')" ]] || fail "the pods are $pods"
end_wine
mv plain.toml desktop/vpod.toml
passed "with its config's lines in use, it has eight provisioned pods, an adapter and the page"

start_server pod wine desktop/vpod-server.exe --open=off --allow-exec --games-root 'C:\Games'
cp "$packages/vPOD.zip" .
ctl set --real-launch on
ctl console configure
ctl console install vPOD.zip --exe 'C:\Games\vPOD\vPOD.exe' --name vPOD --arguments='-net 1502 -nomanage'
ctl console launch vPOD
eventually grep -qs "ready" wine/drive_c/Games/vPOD/vpod.log
has "$(ss --no-header --listening --tcp --numeric)" "0.0.0.0:1502"
ctl console mission --address 127.0.0.1:1502
ctl console query --address 127.0.0.1:1501
ctl console uninstall vPOD
exits 4 ctl console query --address 127.0.0.1:1502
[[ ! -e wine/drive_c/Games/vPOD ]] || fail "the product is still there"
end_wine
passed "vPOD.zip installs on a pod, starts beside it and flies a mission"

unzip -q vPOD.zip
start_server alone wine vPOD/vPOD.exe
has "$(ctl status --json | jq -r '.pods[0] | "\(.address) \(.launcher.gamesRoot)"')" '0.0.0.0 C:\Games'
passed "vPOD.exe has the original's defaults"
