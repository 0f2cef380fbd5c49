//! Explains beacons, the console's replies, and the key exchange.

use super::Decoder;
use super::secure::{InnerProtocol, Secrets};
use crate::client::capture::finding::{Problem, Reading, Side, Verdict};
use crate::wire::dialect::Dialect;
use crate::wire::provisioning::{DatagramError, public_key_bits};
use crate::wire::setting::Bytes;

pub fn beacon(dialect: &Dialect, datagram: &[u8]) -> Vec<Reading> {
    let beacon = match dialect.provisioning.decode_beacon(datagram) {
        Ok(beacon) => beacon,
        Err(error) => return vec![Reading::unexplained(Side::Pod, datagram, error)],
    };
    let id = beacon.request_id;
    let mac = beacon.mac.map(|byte| format!("{byte:02x}")).join(":");
    let detail = format!("request ID {id}, MAC {mac}");
    let mut readings = vec![Reading::explained(Side::Pod, datagram, "beacon", detail)];
    let alphabet = dialect.provisioning.alphabet();
    if let Some(letter) = id.chars().find(|&it| !alphabet.contains(it)) {
        let reason = format!("a request ID has '{letter}', which provisioning.alphabet lacks");
        let doubt = Verdict::Doubt(Problem::new(reason));
        readings.push(Reading::new(Side::Pod, datagram, doubt));
    }
    readings
}

pub fn reply(decoder: &Decoder, datagram: &[u8]) -> Reading {
    let format = &decoder.dialect.provisioning;
    let id = match format.reply_request_id(datagram) {
        Ok(id) => id,
        Err(error) => return Reading::unexplained(Side::Console, datagram, error),
    };
    let size = datagram.len() as u64;
    let Some(first_key) = decoder.passphrase_keys.first() else {
        let reason = format!(
            "the reply to {id} is {}",
            Secrets::Passphrases.missing_key_reason()
        );
        return Reading::unchecked(Side::Console, size, reason);
    };
    let mut attempts = decoder
        .passphrase_keys
        .iter()
        .map(|key| format.open_reply(datagram, key));
    match attempts.find(|attempt| *attempt != Err(DatagramError::WrongPassphrase)) {
        Some(Ok(network)) => {
            let detail = format!(
                "to {id}: \"{}\" at {}, mask {}, gateway {}, DNS {}",
                network.name, network.address, network.mask, network.gateway, network.dns
            );
            Reading::explained(Side::Console, datagram, "reply", detail)
        }
        Some(Err(error)) => Reading::unexplained(Side::Console, datagram, error),
        None => {
            let decrypted = format
                .decrypt_reply(datagram, first_key)
                .unwrap_or_default();
            let cause = DatagramError::WrongPassphrase;
            let reason = format!("the reply to {id} does not decrypt: {cause}");
            Reading::unexplained(Side::Console, &decrypted, reason).with_size(size)
        }
    }
}

/// Counts each side's frames, since only their order says what they are.
#[derive(Default)]
pub struct Exchange {
    frames_sent: [usize; 2],
}

impl InnerProtocol for Exchange {
    fn frame(&mut self, dialect: &Dialect, sender: Side, payload: &[u8]) -> Vec<Reading> {
        let format = &dialect.provisioning;
        let bits = format.rsa_bits();
        let size = payload.len();
        self.frames_sent[sender as usize] += 1;
        let meaning = match (sender, self.frames_sent[sender as usize]) {
            (Side::Pod, 1) => match public_key_bits(payload) {
                Ok(found) if found == bits => Ok(("public key", format!("RSA, {bits} bits"))),
                Ok(found) => Err(format!(
                    "the pod's key has {found} bits, not {bits}; see provisioning.rsa.bits"
                )),
                Err(error) => Err(format!(
                    "{error}; see secure.length-width and secure.byte-order"
                )),
            },
            (Side::Console, 1) if size == bits.div_ceil(8) => {
                let detail =
                    "only the pod can open it, so provisioning.rsa.padding stays unchecked";
                Ok(("sealed session key", detail.to_owned()))
            }
            (Side::Console, 1) => Err(format!(
                "the sealed key has {size} bytes, not {}; see provisioning.rsa.bits",
                bits.div_ceil(8)
            )),
            (Side::Pod, 2) if payload == format.confirmation() => {
                Ok(("confirmation", String::new()))
            }
            (Side::Pod, 2) => Err(format!(
                "the pod's last frame is not {}; see provisioning.confirmation",
                Bytes(format.confirmation().to_vec())
            )),
            _ => Err("the exchange has a further frame, which no dialect can express".to_owned()),
        };
        vec![match meaning {
            Ok((name, detail)) => Reading::explained(sender, payload, name, detail),
            Err(reason) => Reading::unexplained(sender, payload, reason),
        }]
    }
}
