//! Command lines that are refused, and the words that say why.

use super::rig::*;
use crate::support::*;

#[test]
fn the_help_lists_the_commands_and_the_exit_codes() {
    let home = new_home();
    assert_output!(run(bare(home.path(), "--help").env("COLUMNS", "100")), @r"
    Controls and watches the virtual pods of one or more vpod-servers

    Usage: vpodctl [OPTIONS] <COMMAND>

    Commands:
      status       Show the pods, or one pod in full
      dismiss      Drop the alerts about the past that status and the display show
      watch        Print events as they happen
      log          Show past events and protocol traffic, newest first
      missions     List missions, with their faults and the rules broken
      egg          Show, save or clear the last egg
      apps         List the registered apps and their processes
      power-on     Switch pods on, and return once their ports accept
      power-off    Switch pods off, and return once their ports refuse
      reboot       Switch pods off; they come on again by themselves
      start-game   Start the game of pods that are on
      stop-game    End the game alone, as a crash would; the launcher stays up
      reset        Return running games to WaitingForEgg
      add          Add pods to a running server
      remove       Switch pods off and forget them; their files stay
      set          Change the settings of pods
      provision    Give pods a session key, with no key exchange
      reprovision  Drop the key and the registered apps, and return to beacons
      wait         Wait until something is true of the pods
      verify       Check what has happened to each pod
      restore      Return pods to how they were at the start
      fault        Make pods misbehave
      clock        Stop, hurry or step the clocks of pods
      dialect      Show the dialect, or check it against a capture or a live pod
      decode       Print the pod protocols in a packet capture or a trace
      run          Give a command fresh pods, and check what it did to them
      explore      Find a console's bugs: run it once for each fault that its pods could meet
      trace        Save a run as one file, or open one
      display      Show all the named servers in one page, until Ctrl+C
      lease        Share pods between jobs
      console      Act as the operator's console, through the pod protocols
      roster       Write, show or apply a lobby's session roster
      completions  Print a completion script for a shell
      help         Print this message or the help of the given subcommand(s)

    Options:
      -h, --help     Print help
      -V, --version  Print version

    Global options:
          --server <HOST:PORT>  A server: HOST:PORT, https://HOST:PORT, or a name in the lab. Repeat for
                                several [env: VPOD_SERVER]
          --lab <FILE>          A TOML file that lists a lab's servers [env: VPOD_LAB]
          --local               All the servers that you run on this machine
          --token-file <FILE>   A file that holds the server's token [env: VPOD_TOKEN_FILE]
          --ca <FILE>           Use TLS, and trust the certificates in this PEM file [env: VPOD_CA]
          --client-cert <FILE>  A PEM certificate to show the server [env: VPOD_CLIENT_CERT]
          --client-key <FILE>   The PEM key of that certificate [env: VPOD_CLIENT_KEY]
          --lease <TOKEN>       Act as the holder of this lease [env: VPOD_LEASE]
          --dialect <FILE>      A file that changes the bytes of the pod protocols [env: VPOD_DIALECT]
          --json                Print JSON, one object a line
          --timeout <TIME>      The limit on connecting, on a short call, and on silence [default: 10s]

    Examples:
      vpodctl status
      vpodctl power-off --pod 3
      vpodctl console mission --all

    Exit codes: 0 done, 1 refused or failed, 2 usage, 3 a wait or a check did not hold, 4 no answer.
    [exit 0]
    ");
}

#[test]
fn the_version_is_one_line() {
    let home = new_home();
    assert_output!(run(&mut bare(home.path(), "--version")), @r"
    vpodctl [VERSION]
    [exit 0]
    ");
}

#[test]
fn a_mistyped_command_or_flag_gets_a_suggestion() {
    let server = Server::start("");
    assert_output!(server.transcript(&["stauts", "status --pods 1"]), @r"
    $ vpodctl stauts
    [stderr]
    error: unrecognized subcommand 'stauts'

      tip: some similar subcommands exist: 'fault', 'status'

    Usage: vpodctl [OPTIONS] <COMMAND>

    For more information, try '--help'.
    [exit 2]

    $ vpodctl status --pods 1
    [stderr]
    error: unexpected argument '--pods' found

      tip: a similar argument exists: '--pod'

    Usage: vpodctl status --pod <PODS>

    For more information, try '--help'.
    [exit 2]
    ");
}

#[test]
fn a_flag_on_both_sides_of_the_command_is_refused_and_not_half_lost() {
    let server = Server::start("--pods 2");
    let twice = format!("status --server {}", server.listen());
    assert_output!(server.transcript(&[&twice, "clock --pod 1 pause --pod 2"]), @r"
    $ vpodctl status --server 127.0.0.1:[PORT]
    [stderr]
    error: put every --server on the same side of the subcommand
    [exit 2]

    $ vpodctl clock --pod 1 pause --pod 2
    [stderr]
    error: put every --pod on the same side of the subcommand
    [exit 2]
    ");
}

#[test]
fn a_list_after_the_subcommand_hides_no_value_before_it() {
    let (home, voids) = (new_home(), [Void::refusing(), Void::refusing()]);
    let [one, other] = [voids[0].address, voids[1].address];
    let lines: [&str; 3] = [
        &format!("--server {one} status --server {other},{other}"),
        &format!("console --address {one} query --address {other},{other}"),
        &format!("console --address {one} load --address {other} --roster none.json"),
    ];
    assert_output!(transcript(&lines, |line| run(&mut bare(home.path(), line))), @r"
    $ vpodctl --server 127.0.0.2:[PORT] status --server 127.0.0.2:[PORT],127.0.0.2:[PORT]
    [stderr]
    error: put every --server on the same side of the subcommand
    [exit 2]

    $ vpodctl console --address 127.0.0.2:[PORT] query --address 127.0.0.2:[PORT],127.0.0.2:[PORT]
    [stderr]
    error: put every --address on the same side of the subcommand
    [exit 2]

    $ vpodctl console --address 127.0.0.2:[PORT] load --address 127.0.0.2:[PORT] --roster none.json
    [stderr]
    error: put every --address on the same side of the subcommand
    [exit 2]
    ");
}

#[test]
fn flags_that_exclude_each_other_do_so_across_the_subcommand() {
    let server = Server::start("--pods 2");
    let by_address = format!(
        "console --pod 1 reset --address {}",
        server.address(2, "munga")
    );
    let shown = server.transcript(&[
        "clock --all pause --pod 1",
        "fault --pod 1 add --all reset-connection",
        &by_address,
    ]);
    assert_output!(shown, @r"
    $ vpodctl clock --all pause --pod 1
    [stderr]
    error: give --pod or --all, not both
    [exit 2]

    $ vpodctl fault --pod 1 add --all reset-connection
    [stderr]
    error: give --pod or --all, not both
    [exit 2]

    $ vpodctl console --pod 1 reset --address 127.x.x.2:1501
    [stderr]
    error: give --address or --pod, not both
    [exit 2]
    ");
    assert_eq!(server.pod(1)["clock"]["paused"], false);
}

#[test]
fn a_value_that_the_server_refuses_is_named_as_it_was_typed() {
    let server = Server::start("");
    let shown = server.transcript(&[
        "fault add fail-install --at 99",
        "fault add bandwidth --rate 0",
        "fault add slice --bytes 0",
        "fault add stall --for 0s",
        "fault add --times 0 reset-connection",
        "fault add refuse --direction to-pod",
        "fault add fail-call --method Fly",
        "set --loading-time 2y --ending-time 1s",
        "add --beacon-time 0s",
        "add --pod 4294967295 --count 2",
        "clock speed 0",
        "clock advance 2y",
        "wait --method Fly",
        "wait --power on --within 2y",
        "verify --message run --order state-query",
        "verify --egg-field mission.",
        "log --after nonsense",
        "lease acquire --ttl 1ms",
    ]);
    assert_output!(shown, @r#"
    $ vpodctl fault add fail-install --at 99
    [stderr]
    error: --at: must be from 0 to 95
    [exit 2]

    $ vpodctl fault add bandwidth --rate 0
    [stderr]
    error: --rate: must be 1 or more
    [exit 2]

    $ vpodctl fault add slice --bytes 0
    [stderr]
    error: --bytes: must be 1 or more
    [exit 2]

    $ vpodctl fault add stall --for 0s
    [stderr]
    error: --for: must be above zero
    [exit 2]

    $ vpodctl fault add --times 0 reset-connection
    [stderr]
    error: --times: must be 1 or more
    [exit 2]

    $ vpodctl fault add refuse --direction to-pod
    [stderr]
    error: --direction: this fault has no choice of direction
    [exit 2]

    $ vpodctl fault add fail-call --method Fly
    [stderr]
    error: --method: "Fly" is not a launcher method; choose from ping, get-installed-apps, get-launched-apps, install-app, uninstall-app, launch-app, kill-app, kill-all-of-type, kill-all-apps, get-volume, set-volume, shutdown, clear-store, begin-install, get-install-progress
    [exit 2]

    $ vpodctl set --loading-time 2y --ending-time 1s
    [stderr]
    error: --loading-time: must be a year at most
    [exit 2]

    $ vpodctl add --beacon-time 0s
    [stderr]
    error: --beacon-time: must be 1ms or more
    [exit 2]

    $ vpodctl add --pod 4294967295 --count 2
    [stderr]
    error: --pod: is too high for so many pods
    [exit 2]

    $ vpodctl clock speed 0
    [stderr]
    error: SPEED: must be from 0.001 to 1000000
    [exit 2]

    $ vpodctl clock advance 2y
    [stderr]
    error: TIME: must be a year at most
    [exit 2]

    $ vpodctl wait --method Fly
    [stderr]
    error: --method: "Fly" is not a launcher method; choose from ping, get-installed-apps, get-launched-apps, install-app, uninstall-app, launch-app, kill-app, kill-all-of-type, kill-all-apps, get-volume, set-volume, shutdown, clear-store, begin-install, get-install-progress
    [exit 2]

    $ vpodctl wait --power on --within 2y
    [stderr]
    error: --within: must be a year at most
    [exit 2]

    $ vpodctl verify --message run --order state-query
    [stderr]
    error: --order: status polls are not in the journal; the pod's status counts them under polls
    [exit 2]

    $ vpodctl verify --egg-field mission.
    [stderr]
    error: --egg-field: give the key
    [exit 2]

    $ vpodctl log --after nonsense
    [stderr]
    error: --after: that is no cursor of this server; pass one back just as it was given
    [exit 2]

    $ vpodctl lease acquire --ttl 1ms
    [stderr]
    error: --ttl: must be from 100ms to a week
    [exit 2]
    "#);
}

only_on!(unix, "it needs /dev/zero": a_file_that_never_ends_is_refused);
#[cfg(unix)]
#[test]
fn a_file_that_never_ends_is_refused() {
    let server = Server::start("");
    let shown = server.transcript(&[
        "status --token-file /dev/zero",
        "console load --egg /dev/zero",
    ]);
    assert_output!(shown, @r"
    $ vpodctl status --token-file /dev/zero
    [stderr]
    error: cannot read the token file /dev/zero: it is larger than 64 MiB
    [exit 2]

    $ vpodctl console load --egg /dev/zero
    [stderr]
    error: cannot read the egg /dev/zero: it is larger than 64 MiB
    [exit 2]
    ");
}

#[test]
fn no_refusal_shows_a_secret() {
    let server = Server::start("");
    let key = "5ec2e7".repeat(11)[..64].to_owned();
    std::fs::write(server.path("lab.token"), &key).unwrap();
    let (short, stray) = (&key[..10], key.replacen('c', "o", 1));
    for (line, words) in [
        (format!("provision --key {short}"), "this has 10"),
        (format!("provision --key {stray}"), "other characters"),
        (format!("console configure --key {short}"), "--key"),
        (format!("console volume --key {key}0"), "this has 65"),
        (format!("provision {key}"), "unexpected argument"),
        (format!("provision --key{key}"), "unexpected argument"),
        (format!("lease {key}"), "unrecognized subcommand"),
        (format!("status --token-file {key}"), "token file"),
        ("status --lab lab.token".to_owned(), "line 1"),
        (format!("--server me:{short}@bay status"), "@bay"),
        (format!("status --ca=-----BEGIN/{short}"), "PEM text"),
    ] {
        let refusal = server.ctl(&line).fails(2);
        assert_has(&refusal, words);
        assert!(!refusal.contains("2e75ec2"), "{line}: {refusal}");
    }
    let path = format!("{key}/lab.token");
    let refusal = server.ctl(&format!("status --token-file {path}")).fails(2);
    assert_has(&refusal, &path);
}
