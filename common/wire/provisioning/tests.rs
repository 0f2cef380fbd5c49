use super::*;
use crate::wire::app::SessionKey;
use crate::wire::testing::{assert_mentions, bytes, dialect};

// Both were computed with two other cryptography libraries.
const PASSPHRASE_KEY: &str = "e64f2d5c360b0f2f076e711bd0c6b0ce94a2474a63a7136867e70961359ed100";
const REPLY: &str = "52504c59 4234545a a0a1a2a3a4a5a6a7a8a9aaabacadaeaf \
    f7c9ce171436252fc9ead8004acd39b74efff05501ecce6ec7";

fn key() -> [u8; 32] {
    bytes(PASSPHRASE_KEY).try_into().unwrap()
}

#[test]
fn a_passphrase_gives_the_known_key_however_it_is_typed() {
    let format = dialect("").provisioning;
    assert_eq!(format.passphrase_key("K7Q2M9XA"), key());
    assert_eq!(format.passphrase_key(" k7q2m9xa\r\n"), key());
}

#[test]
fn a_reply_has_the_known_bytes() {
    let format = dialect("").provisioning;
    let network = Network {
        name: "Bay 3".to_owned(),
        address: Ipv4Addr::new(127, 0, 0, 3),
        mask: Ipv4Addr::new(255, 255, 255, 0),
        gateway: Ipv4Addr::UNSPECIFIED,
        dns: Ipv4Addr::UNSPECIFIED,
    };
    let reply = bytes(REPLY);
    let iv = std::array::from_fn(|at| 0xa0 + at as u8);
    assert_eq!(format.encode_reply("B4TZ", &key(), &iv, &network), reply);
    assert_eq!(format.reply_request_id(&reply), Ok("B4TZ"));
    assert_eq!(format.open_reply(&reply, &key()), Ok(network));
    assert_eq!(
        format.open_reply(&reply, &[0; 32]),
        Err(DatagramError::WrongPassphrase)
    );
    for cut in 0..44 {
        assert!(format.open_reply(&reply[..cut], &key()).is_err(), "{cut}");
    }
}

#[test]
fn a_beacon_is_magic_mac_and_request_id() {
    let format = dialect("").provisioning;
    let beacon = Beacon {
        mac: [2, 0, 0, 0, 0, 9],
        request_id: "B4TZ".to_owned(),
    };
    let datagram = format.encode_beacon(&beacon);
    assert_eq!(datagram, b"RQST\x02\0\0\0\0\x09B4TZ");
    assert_eq!(format.decode_beacon(&datagram), Ok(beacon));
    for cut in 0..datagram.len() {
        assert_mentions(
            format.decode_beacon(&datagram[..cut]).unwrap_err(),
            &["see provisioning."],
        );
    }
}

#[test]
fn random_words_follow_the_dialect() {
    let format = dialect("provisioning = { alphabet = 'xy', request-id-length = 6 }").provisioning;
    let id = format.random_request_id();
    let passphrase = format.random_passphrase();
    assert_eq!((id.len(), passphrase.len()), (6, 8));
    assert_eq!((id + &passphrase).replace(['x', 'y'], ""), "");
}

#[test]
fn a_session_key_crosses_under_either_padding() {
    for (padding, bits) in [("oaep-sha1", 1024), ("pkcs1", 1024), ("pkcs1", 1032)] {
        let format = dialect(&format!(
            "provisioning.rsa = {{ bits = {bits}, padding = '{padding}' }}"
        ))
        .provisioning;
        let pair = format.generate_key_pair().unwrap();
        let key = SessionKey::random();
        let frame = pair.public_key_frame();
        assert!(frame.ends_with(b"</Modulus><Exponent>AQAB</Exponent></RSAKeyValue>"));
        assert_eq!(public_key_bits(&frame).unwrap(), bits);
        let sealed = format.seal_session_key(&frame, &key).unwrap();
        assert_eq!(pair.open(&sealed).unwrap(), key);
    }
}

#[test]
fn a_malformed_exchange_is_an_error() {
    let format = dialect("provisioning.rsa.bits = 1024").provisioning;
    for modulus in ["", "!", "AA==", "AQAB"] {
        let frame = format!("<Modulus>{modulus}</Modulus><Exponent>AQAB</Exponent>");
        assert!(
            format
                .seal_session_key(frame.as_bytes(), &SessionKey::random())
                .is_err()
        );
    }
    let error = format
        .generate_key_pair()
        .unwrap()
        .open(&[1; 128])
        .unwrap_err();
    assert_mentions(error, &["provisioning.rsa.padding"]);
}
