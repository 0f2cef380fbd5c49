//! Bearer tokens.

use http::HeaderMap;
use http::header::AUTHORIZATION;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// A bearer token. It is kept as its hash, so that a comparison takes the same time for a guess of
/// any length.
pub struct Token([u8; 32]);

impl Token {
    pub fn new(secret: &str) -> Self {
        Self(Sha256::digest(secret).into())
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let header = headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        let offered = header.and_then(|value| value.split_once(' '));
        let offered = offered.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let (_, secret) =
            offered.ok_or("this server needs its token, as `authorization: Bearer TOKEN`")?;
        let is_right = bool::from(Self::new(secret.trim()).0.ct_eq(&self.0));
        if !is_right {
            return Err("the token is not this server's");
        }
        Ok(())
    }
}
