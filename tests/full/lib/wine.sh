# shellcheck shell=bash
# A Wine prefix in the scratch folder, in which Windows' programs run as tests need them to.

# The path by which Windows' programs reach a file of this machine.
as_windows_path() { echo "Z:${1//\//\\}"; }

# Fills the folder that WINEPREFIX names, and adds the one function that Rust's programs miss in Wine 8.
create_wine_prefix() {
    wineboot --init >wineboot.log 2>&1
    x86_64-w64-mingw32-gcc -shared -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" \
        "$VPOD_ROOT/tests/full/wine/process_prng.c" -ladvapi32
}

# Prepares Wine for whole test suites. The PID namespace of `isolate` ends the wineserver.
start_wine() {
    # The wineserver's socket is under TMPDIR, and Windows' programs would take both for paths of theirs.
    unset TMPDIR DOTNET_ROOT
    # Wine's debugger would turn a crash into the exit code 0.
    export WINEPREFIX=$PWD/wine WINEDEBUG=-all WINEDLLOVERRIDES=winedbg.exe=d
    mkdir wine
    cc -shared -o no_interfaces.so "$VPOD_ROOT/tests/full/wine/no_interfaces.c"
    LD_PRELOAD=$PWD/no_interfaces.so wineserver --persistent
    create_wine_prefix
    wine winecfg -v win10 2>>wineboot.log
    # Programs are built with this machine's paths in them, which work only on drive Z.
    mkdir temp
    local name
    for name in TEMP TMP; do
        wine reg add 'HKCU\Environment' /v $name /d "$(as_windows_path "$PWD/temp")" /f >>wineboot.log 2>&1
    done
}

# Gives the program pipes for its output and no input, without which Windows' Python does not start.
# Addresses are not randomised, because Debian's Wine has no preloader. In about one start of 5,000,
# the heap would lie on a page that Wine needs, and the start would fail.
windows() {
    setarch --addr-no-randomize wine "$@" </dev/null 2>&1 |
        { grep --line-buffered -avE 'wine32|multiarch|dpkg --add' || true; }
}
