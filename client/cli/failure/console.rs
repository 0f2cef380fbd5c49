//! Turns the stand-in console's errors into messages, with advice and an exit code.

use super::{Exit, Failure};
use crate::client::console::Error;
use crate::client::console::Error::*;
use crate::wire::secure::StreamError::Handshake;

const DROP_KEY: &str = "`vpodctl reprovision` drops that";

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let advice = match error {
            Api(error) => return error.into(),
            NoPassphrase => {
                return Self::usage("give the passphrase that the pod shows with --passphrase");
            }
            NoBeacon(_) => "give the ID that the pod shows with --request-id",
            WrongPassphrase(_) => "`vpodctl status` shows it",
            ProvisionedElsewhere => &format!("{DROP_KEY} key"),
            KeyNotConfirmed(ref cause) if matches!(**cause, WrongKey(_)) => DROP_KEY,
            NotProvisioned => "run `vpodctl console configure`",
            NoKey => "give --key, or run `vpodctl console configure`",
            WrongKey(_) => {
                "give that with --key, or start over with `vpodctl reprovision` and `vpodctl console configure`"
            }
            Adapted(_) => "use the console that the adapter was written for",
            NoApps => "`vpodctl console install --exe` registers one",
            _ => "",
        };
        Self::new(exit(&error), error).advise(advice)
    }
}

fn exit(error: &Error) -> Exit {
    match error {
        Connection(..) | GameLost(..) | SecureStream(_, Handshake { .. }) => Exit::Unreachable,
        WrongState(..) | WrongGame(..) | FellBack(_) | NoEggAck | StateTimeout(..) => Exit::Unmet,
        NoRestart(_) | NoBeacon(_) | StillOpen(_) | InstallStalled(..) => Exit::Unmet,
        UnreadablePackage(..) => Exit::Usage,
        KeyNotConfirmed(cause) => exit(cause),
        _ => Exit::Failed,
    }
}
