# shellcheck shell=bash
# shellcheck disable=SC2154 # `exits` sets $said
# What only the Windows programs must do, as far as Wine shows it. Part of ../wine.sh.

# Wine turns a file's ACL into its mode, and gives a file that has none 0666 less the umask.
umask 022
is_private() { [[ $(stat -c %a "$1") == ??0 ]] || fail "anyone can read $1"; }
start wine ./vpod-server.exe
windows ./vpod-server.exe --make-token made.token
ctl console configure --all --broadcast
for file in made.token data/api.token home/servers/*.json home/console/*.key data/pods/*/*.key; do
    is_private "$file"
done
ctl reprovision --all
passed "tokens and keys have rights of their own"

# As npm has it: a script for Windows beside one for Unix.
mkdir tools
x86_64-w64-mingw32-gcc -o tools/read_token.exe "$VPOD_ROOT/tests/full/wine/read_token.c"
echo '#!/bin/sh' >tools/suite
printf '@echo [%%1] [%%2] on pods %%VPOD_LEASED_PODS%%\r\n@exit /b 7\r\n' >tools/suite.cmd
printf '@Demo\\game.exe\r\n' >tools/endless.cmd
export WINEPATH=Z:${PWD//\//\\}\\tools
exits 7 ctl lease run --pod 2 -- suite test 'a & b'
has "$said" '[test] ["a & b"] on pods 2'
passed "lease run finds a .cmd, and its arguments stay text"

exits 0 ctl lease run --pod 2 -- read_token
has "$said" "read $(<data/api.token)"
passed "its command can read the token as .NET does"

ctl lease run --pod 2 -- endless.cmd >endless.log 2>&1 &
holder=$!
eventually games_running 2
token_files=(prefix/drive_c/users/*/Temp/vpod-*/token-*)
is_private "${token_files[0]}"
ctl lease release --force 3 # the third lease of this server
wait "$holder" && fail "the loss of the lease is no failure"
eventually games_running 0
passed "a lost lease stops what a script has started"

exits 7 windows ./vpodctl.exe run --pods 2 --trace run.zip -- suite own
has "$said" "[own] [] on pods 1,2"
has "$(unzip -p run.zip output.txt)" "[own] [] on pods 1,2"
exits 3 windows ./vpodctl.exe run --pods 1 --within 1s -- endless.cmd
eventually games_running 0
passed "run has a server of its own, keeps its command's output, and ends its tree"

# 0x98000011 is SIO_TCP_INITIAL_RTO. Wine only logs the call, and is quick to refuse without it.
trace=$(WINEDEBUG=trace+winsock ctl console query --pod 1 2>&1)
grep -qiE 'WSAIoctl.*(98000011|IOC_VENDOR, 17|SIO_TCP_INITIAL_RTO)' <<<"$trace" ||
    fail "a connect on loopback keeps its retries"
passed "a connect on loopback asks for no retries"

has "$(ss --no-header --udp --all --numeric)" "0.0.0.0:53292"
has "$(<server.log)" "Cancel makes block"
stop
: >server.log
start wine ./vpod-server.exe --no-manage
lacks "$(ss --no-header --udp --tcp --listening --numeric | awk '{ print $5 }')" "0.0.0.0"
lacks "$(<server.log)" "firewall"
stop
passed "the start-up text warns of the firewall only if a socket is on every address"

# Ports that need a privilege stand in for reserved ones, in this network only. The wineserver binds
# for its programs, so it must start anew without that privilege.
wineserver --kill || true
wineserver --wait
rm -rf data home
echo "55000 60999" >/proc/sys/net/ipv4/ip_local_port_range
echo 53386 >/proc/sys/net/ipv4/ip_unprivileged_port_start
start setpriv --bounding-set -net_bind_service wine ./vpod-server.exe --munga-port 54000
has "$(ctl status --full)" "netsh int ipv4 add excludedportrange udp 53292 1"
has "$(ctl status --full)" "netsh int ipv4 add excludedportrange tcp 53292 1"
stop
echo 1024 >/proc/sys/net/ipv4/ip_unprivileged_port_start
rm -rf data home
passed "a reserved port's warning has the remedy, for its own protocol"
