//! The RSA exchange that delivers a session key.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rsa::traits::PublicKeyParts;
use rsa::{BoxedUint, PrivateKey, PublicKey};
use serde::Deserialize;
use sha1::Sha1;

use super::Format;
use crate::wire::app::SessionKey;
use crate::wire::mission::named_enum;
use crate::wire::text;

named_enum! {
    Padding, "padding" {
        OaepSha1 = "oaep-sha1" | "oaep",
        Pkcs1 = "pkcs1" | "pkcs1-v1.5",
    }
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct RsaSettings {
    pub bits: usize,
    pub padding: Padding,
}

#[derive(Debug, thiserror::Error)]
pub enum ExchangeError {
    #[error("the pod's public key has no <{0}> in base64, as .NET's <RSAKeyValue> does")]
    PublicKeyForm(&'static str),
    #[error("the RSA key is unusable: {0}; see provisioning.rsa.bits")]
    Key(rsa::Error),
    #[error(
        "the console's {0} bytes do not open to a 32-byte session key; see \
         provisioning.rsa.padding and provisioning.rsa.bits"
    )]
    Sealed(usize),
}

/// A pod's key for one exchange. Opening consumes it, so that no peer can time it twice.
pub struct KeyPair {
    private: PrivateKey,
    padding: Padding,
}

impl Format {
    pub fn rsa_bits(&self) -> usize {
        self.rsa.bits
    }

    /// Slow: it searches for primes.
    pub fn generate_key_pair(&self) -> Result<KeyPair, ExchangeError> {
        let private = PrivateKey::new(&mut rand::rng(), self.rsa.bits);
        Ok(KeyPair {
            private: private.map_err(ExchangeError::Key)?,
            padding: self.rsa.padding,
        })
    }

    pub fn seal_session_key(
        &self,
        public_key_frame: &[u8],
        key: &SessionKey,
    ) -> Result<Vec<u8>, ExchangeError> {
        let public = read_public_key(public_key_frame)?;
        let sealed = match self.rsa.padding {
            Padding::OaepSha1 => public.oaep_encrypt::<Sha1>(&key.0),
            Padding::Pkcs1 => public.pkcs1v15_encrypt(&key.0),
        };
        sealed.map_err(ExchangeError::Key)
    }
}

/// The size of the key in a pod's frame.
pub fn public_key_bits(frame: &[u8]) -> Result<usize, ExchangeError> {
    Ok(read_public_key(frame)?.n().bit_width() as usize)
}

fn read_public_key(frame: &[u8]) -> Result<PublicKey, ExchangeError> {
    let xml = text::decode(frame);
    let number = |tag: &'static str| {
        (xml.split_once(&format!("<{tag}>")))
            .and_then(|(_, rest)| rest.split_once('<'))
            .and_then(|(digits, _)| BASE64_STANDARD.decode(digits.trim()).ok())
            .filter(|bytes| (1..=PublicKey::MAX_SIZE / 8).contains(&bytes.len()))
            .map(|bytes| BoxedUint::from_be_slice_vartime(&bytes))
            .ok_or(ExchangeError::PublicKeyForm(tag))
    };
    PublicKey::new(number("Modulus")?, number("Exponent")?).map_err(ExchangeError::Key)
}

impl KeyPair {
    pub fn public_key_frame(&self) -> Vec<u8> {
        let digits =
            |number: &BoxedUint| BASE64_STANDARD.encode(number.to_be_bytes_trimmed_vartime());
        let (modulus, exponent) = (digits(self.private.n()), digits(self.private.e()));
        format!(
            "<RSAKeyValue><Modulus>{modulus}</Modulus><Exponent>{exponent}</Exponent></RSAKeyValue>"
        )
        .into_bytes()
    }

    pub fn open(self, sealed: &[u8]) -> Result<SessionKey, ExchangeError> {
        let opened = match self.padding {
            Padding::OaepSha1 => self.private.oaep_decrypt::<Sha1>(sealed),
            Padding::Pkcs1 => self.private.pkcs1v15_decrypt(sealed),
        };
        let key = opened.ok().and_then(|bytes| bytes.try_into().ok());
        key.map(SessionKey)
            .ok_or(ExchangeError::Sealed(sealed.len()))
    }
}
