//! The notation by which a lab file, or a user, assigns a roster's slot to a pod.

use std::net::Ipv4Addr;
use std::str::FromStr;

use crate::util::text::excerpt;
use crate::wire::roster::SLOTS;

/// A pod by its address, with no server. The port is that of whichever service is called.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PodAddress {
    pub ip: Ipv4Addr,
    pub port: Option<u16>,
}

impl FromStr for PodAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write a pod's address like 127.0.0.3 or 127.0.0.1:1502";
        let (ip, port) = match text.trim().split_once(':') {
            Some((ip, port)) => {
                let port: u16 = port.parse().map_err(|_| FORM)?;
                (ip, Some(port))
            }
            None => (text.trim(), None),
        };
        let ip = if ip.eq_ignore_ascii_case("localhost") {
            Ipv4Addr::LOCALHOST
        } else {
            ip.parse().map_err(|_| FORM)?
        };
        Ok(Self { ip, port })
    }
}

/// The pod that a roster slot is assigned to, by its number or its address.
#[derive(Debug, Clone, PartialEq)]
pub enum PodRef {
    Pod { server: Option<String>, number: u32 },
    Address(PodAddress),
}

impl FromStr for PodRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (server, number) = match text.rsplit_once('/') {
            Some((server, number)) => (Some(server.trim().to_owned()), number),
            None => (None, text),
        };
        match number.trim().parse() {
            Ok(number @ 1..) => Ok(Self::Pod { server, number }),
            _ => text.parse().map(Self::Address).map_err(|_| {
                let text = excerpt(text);
                format!("\"{text}\" is no pod; write 3, bay2/3 or 127.0.0.9")
            }),
        }
    }
}

pub fn slot_number(text: &str) -> Result<u8, String> {
    if let Ok(slot @ 1..=SLOTS) = text.trim().parse::<u8>() {
        return Ok(slot);
    }
    let text = excerpt(text);
    Err(format!("\"{text}\" is no slot; they run from 1 to {SLOTS}"))
}
