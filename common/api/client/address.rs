//! The address of a server's API.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::ConfigError;
use crate::api::DEFAULT_PORT;
use crate::util::text::excerpt;

#[derive(Debug, Clone, PartialEq)]
pub struct Address {
    /// The host's name or address, in lower case. An IPv6 address keeps its brackets.
    pub host: String,
    pub port: u16,
    /// Set if the address says `https://` or `http://`.
    pub tls: Option<bool>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        Self::split(&text.trim().to_ascii_lowercase()).ok_or_else(|| {
            // Anything before an @ is a password or a token, so the error hides it.
            let shown = text
                .rsplit_once('@')
                .map_or_else(|| text.to_owned(), |(_, host)| format!("<hidden>@{host}"));
            ConfigError::BadAddress(excerpt(&shown))
        })
    }

    fn split(text: &str) -> Option<Self> {
        let (tls, rest) = match text.split_once("://") {
            Some(("https", rest)) => (Some(true), rest),
            Some(("http", rest)) => (Some(false), rest),
            Some(_) => return None,
            None => (None, text),
        };
        let authority: http::uri::Authority = rest.trim_end_matches('/').parse().ok()?;
        let host = authority.host().to_owned();
        let port = match authority.as_str().strip_prefix(&host)? {
            "" => DEFAULT_PORT,
            port => port.strip_prefix(':')?.parse().ok()?,
        };
        // A host of digits alone is refused, because the user has probably given only a port.
        let has_name = host.contains(|letter: char| !letter.is_ascii_digit());
        has_name.then_some(Self { host, port, tls })
    }

    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    /// The host's address, where that is known without a look-up.
    pub fn ip(&self) -> Option<IpAddr> {
        match self.bare_host() {
            "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
            host => host.parse().ok(),
        }
    }

    pub fn is(&self, socket: SocketAddr) -> bool {
        self.port == socket.port() && self.ip() == Some(socket.ip())
    }
}

impl From<SocketAddr> for Address {
    fn from(socket: SocketAddr) -> Self {
        let host = match socket.ip() {
            IpAddr::V4(ip) => ip.to_string(),
            IpAddr::V6(ip) => format!("[{ip}]"),
        };
        Self {
            host,
            port: socket.port(),
            tls: None,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl<'de> serde::Deserialize<'de> for Address {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::parse(&text).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_have_a_scheme_and_lack_a_port() {
        for (text, shown, tls) in [
            ("Bay2", "bay2:7501", None),
            (" HTTPS://bay2:9/ ", "bay2:9", Some(true)),
            ("http://[::1]:80", "[::1]:80", Some(false)),
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!((&*address.to_string(), address.tls), (shown, tls));
        }
    }

    #[test]
    fn other_text_is_no_address() {
        for text in [
            "", "7501", ":7501", "a:99999", "a:x", "ftp://a", "u@a", "a/b",
        ] {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }
}
