//! The RSA exchange that delivers a session key.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rsa::hazmat::rsa_decrypt_and_check;
use rsa::traits::PublicKeyParts;
use rsa::{BoxedUint, PrivateKey, PublicKey};
use serde::Deserialize;
use sha1::Sha1;

use super::Format;
use crate::util::text;
use crate::wire::app::SessionKey;
use crate::wire::named::named_enum;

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

/// A pod's key for one exchange. Decrypting consumes it, which prevents timing attacks.
pub struct KeyPair {
    private: PrivateKey,
    padding: Padding,
}

impl Format {
    pub fn rsa_bits(&self) -> usize {
        self.rsa.bits
    }

    /// Generates a key pair. This is slow, because it searches for primes.
    pub fn generate_key_pair(&self) -> Result<KeyPair, ExchangeError> {
        let private = PrivateKey::new(&mut rand::rng(), self.rsa.bits);
        let private = private.map_err(ExchangeError::Key)?;
        Ok(KeyPair {
            private,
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
    let key = read_public_key(frame)?;
    Ok(key.n().bit_width() as usize)
}

fn read_public_key(frame: &[u8]) -> Result<PublicKey, ExchangeError> {
    let xml = text::decode(frame);
    let number = |tag: &'static str| {
        xml.split_once(&format!("<{tag}>"))
            .and_then(|(_, rest)| rest.split_once('<'))
            .and_then(|(digits, _)| BASE64_STANDARD.decode(digits.trim()).ok())
            .filter(|bytes| (1..=PublicKey::MAX_SIZE / 8).contains(&bytes.len()))
            .map(|bytes| BoxedUint::from_be_slice_vartime(&bytes))
            .ok_or(ExchangeError::PublicKeyForm(tag))
    };
    let modulus = number("Modulus")?;
    let exponent = number("Exponent")?;
    PublicKey::new(modulus, exponent).map_err(ExchangeError::Key)
}

impl KeyPair {
    pub fn public_key_frame(&self) -> Vec<u8> {
        let digits =
            |number: &BoxedUint| BASE64_STANDARD.encode(number.to_be_bytes_trimmed_vartime());
        let modulus = digits(self.private.n());
        let exponent = digits(self.private.e());
        format!(
            "<RSAKeyValue><Modulus>{modulus}</Modulus><Exponent>{exponent}</Exponent></RSAKeyValue>"
        )
        .into_bytes()
    }

    pub fn open(self, sealed: &[u8]) -> Result<SessionKey, ExchangeError> {
        let opened = match self.padding {
            Padding::OaepSha1 => self.private.oaep_decrypt::<Sha1>(sealed).ok(),
            Padding::Pkcs1 => self.open_pkcs1(sealed),
        };
        let key = opened.and_then(|bytes| bytes.try_into().ok());
        key.map(SessionKey)
            .ok_or(ExchangeError::Sealed(sealed.len()))
    }

    /// On bad padding `pkcs1v15_decrypt` returns random bytes, which a pod might store as its key.
    /// That guards against padding oracles, which a key that decrypts once does not need.
    fn open_pkcs1(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let key = &self.private;
        if sealed.len() != key.size() {
            return None;
        }
        let number = BoxedUint::from_be_slice(sealed, key.n_bits_precision()).ok()?;
        let plain = rsa_decrypt_and_check(key, Some(&mut rand::rng()), &number).ok()?;
        let plain = plain.to_be_bytes();
        // RFC 8017, 7.2.2: 0, 2, filler without zeros, 0, and the message.
        let rest = plain[plain.len() - key.size()..].strip_prefix(&[0, 2])?;
        let filler = rest.iter().position(|&byte| byte == 0)?;
        Some(rest[filler + 1..].to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::testing::{assert_mentions, dialect};

    #[test]
    fn a_key_under_another_padding_never_opens_to_a_made_up_one() {
        let format = |padding: &str| {
            let rsa = format!("provisioning.rsa = {{ bits = 1024, padding = '{padding}' }}");
            dialect(&rsa).provisioning
        };
        let pair = format("pkcs1").generate_key_pair().unwrap();
        let console = format("oaep");
        let frame = pair.public_key_frame();
        let key = SessionKey::random();
        // About one in 118 random results has a key's length.
        let made_up = |sealed: &Vec<u8>| pair.private.pkcs1v15_decrypt(sealed).unwrap().len() == 32;
        let mut attempts = (0..10_000).map(|_| console.seal_session_key(&frame, &key).unwrap());
        let sealed = attempts.find(made_up).unwrap();
        assert_mentions(
            pair.open(&sealed).unwrap_err(),
            &["provisioning.rsa.padding"],
        );
    }
}
