//! Provisioning: the beacon, the encrypted reply, and the frame with a pod's public key.
#![no_main]

use std::net::Ipv4Addr;

use arbitrary::Arbitrary;
use vpod::wire::app::SessionKey;
use vpod::wire::provisioning::{Beacon, DatagramError, Format, Network, public_key_bits};
use vpod_fuzz::{Damage, assert_safe_to_show, dialect};

const KEY: [u8; 32] = [7; 32];

#[derive(Debug, Arbitrary)]
enum Sent<'a> {
    Beacon([u8; 6]),
    Reply([u8; 16], [Ipv4Addr; 4], &'a str),
    PublicKey(u8),
    Raw(&'a [u8]),
}

libfuzzer_sys::fuzz_target!(|input: (bool, Sent, Damage)| {
    let (other_dialect, sent, damage) = input;
    let format = &dialect(other_dialect).provisioning;
    let id = if other_dialect { "abcXYZ" } else { "K7Q2" };
    let sound = match sent {
        Sent::Beacon(mac) => {
            let request_id = id.to_owned();
            let beacon = Beacon { mac, request_id };
            let datagram = format.encode_beacon(&beacon);
            assert_eq!(format.decode_beacon(&datagram), Ok(beacon));
            datagram
        }
        Sent::Reply(iv, [address, mask, gateway, dns], name) => {
            let network = Network {
                // A reader drops a byte order mark.
                name: name.trim_start_matches('\u{feff}').to_owned(),
                address,
                mask,
                gateway,
                dns,
            };
            let datagram = format.encode_reply(id, &KEY, &iv, &network);
            assert_eq!(format.reply_request_id(&datagram), Ok(id));
            assert_eq!(format.open_reply(&datagram, &KEY), Ok(network));
            datagram
        }
        Sent::PublicKey(groups) => {
            // In base64, each four slashes are 24 bits that are set.
            let modulus = "////".repeat(43 + usize::from(groups % 8));
            let frame = format!("<Modulus>{modulus}</Modulus><Exponent>AQAB</Exponent>");
            let bits = public_key_bits(frame.as_bytes());
            assert_eq!(bits.unwrap(), 6 * modulus.len());
            frame.into_bytes()
        }
        Sent::Raw(bytes) => bytes.to_vec(),
    };
    check(format, id.len(), &damage.apply(&sound));
});

fn check(format: &Format, id_length: usize, bytes: &[u8]) {
    let is_id = |id: &str| id.len() == id_length && id.bytes().all(|it| it.is_ascii_graphic());
    match format.decode_beacon(bytes) {
        Ok(beacon) => {
            assert!(is_id(&beacon.request_id));
            assert_eq!(format.encode_beacon(&beacon), bytes);
        }
        Err(error) => assert_safe_to_show(error),
    }
    match format.open_reply(bytes, &KEY) {
        Ok(_) => {
            assert!(format.reply_request_id(bytes).is_ok_and(is_id));
            // By chance, one time in 2^24 or fewer, another key gives the same short proof.
            let opens = |key| format.open_reply(bytes, &[key; 32]);
            assert!((0..2).any(|key| opens(key) == Err(DatagramError::WrongPassphrase)));
        }
        Err(error) => assert_safe_to_show(error),
    }
    let sealed = format.seal_session_key(bytes, &SessionKey(KEY));
    match public_key_bits(bytes) {
        Ok(bits) => assert_eq!(sealed.unwrap().len(), bits.div_ceil(8)),
        Err(error) => assert_eq!(sealed.unwrap_err().to_string(), error.to_string()),
    }
}
