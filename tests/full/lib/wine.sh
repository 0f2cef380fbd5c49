# shellcheck shell=bash
# A Wine prefix in the scratch folder, in which Windows' programs run as tests need them to.

# The path by which Windows' programs reach a file of this machine.
as_windows_path() { echo "Z:${1//\//\\}"; }

# The PID namespace of `isolate` ends the wineserver.
start_wine() {
    local sources=$VPOD_ROOT/tests/full/wine
    # The wineserver's socket is under TMPDIR, and Windows' programs would take both for paths of theirs.
    unset TMPDIR DOTNET_ROOT
    # Wine's debugger would turn a crash into the exit code 0.
    export WINEPREFIX=$PWD/wine WINEDEBUG=-all WINEDLLOVERRIDES=winedbg.exe=d
    mkdir wine
    cc -shared -o no_interfaces.so "$sources/no_interfaces.c"
    LD_PRELOAD=$PWD/no_interfaces.so wineserver --persistent
    wineboot --init >wineboot.log 2>&1
    wine winecfg -v win10 2>>wineboot.log
    x86_64-w64-mingw32-gcc -shared -o wine/drive_c/windows/system32/bcryptprimitives.dll \
        "$sources/process_prng.c" -ladvapi32
    # Programs are built with this machine's paths in them, which work only on drive Z.
    mkdir temp
    local name
    for name in TEMP TMP; do
        wine reg add 'HKCU\Environment' /v $name /d "$(as_windows_path "$PWD/temp")" /f >>wineboot.log 2>&1
    done
}

# Gives the program pipes for its output and no input, without which Windows' Python does not start.
windows() { wine "$@" </dev/null 2>&1 | { grep --line-buffered -avE 'wine32|multiarch|dpkg --add' || true; }; }
