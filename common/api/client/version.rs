//! Checks that a server's version is compatible. Both SDKs make the same check as they connect.
//!
//! A server passes over the fields that it does not know, so an older one could report success for
//! a request that it has carried out only in part.

use semver::Version;
use tonic::Code;

use super::{Address, Error, Refusal};

/// Refuses a server whose minor version is older than this program's.
pub(super) fn check(address: &Address, server_version: &str) -> Result<(), Error> {
    let own = Version::parse(env!("CARGO_PKG_VERSION")).expect("Cargo checks the version");
    let is_new_enough = |server: Version| (server.major, server.minor) >= (own.major, own.minor);
    if Version::parse(server_version).is_ok_and(is_new_enough) {
        return Ok(());
    }
    let needed = format!("{}.{}", own.major, own.minor);
    Err(Error::Refused(Box::new(Refusal {
        code: Code::Unimplemented,
        reason: None,
        message: format!(
            "the server at {address} is vPOD {server_version}, which is too old; update it to {needed} or later"
        ),
        violation: None,
        oldest_cursor: None,
    })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_older_minor_version_is_refused() {
        let address = Address::parse("127.0.0.1:7501").unwrap();
        for version in [env!("CARGO_PKG_VERSION"), "0.10.0", "1.0.0-beta.1"] {
            assert!(check(&address, version).is_ok(), "{version}");
        }
        let refusal = check(&address, "0.2.9").unwrap_err().to_string();
        assert!(refusal.contains("0.2.9, which is too old"), "{refusal}");
    }
}
