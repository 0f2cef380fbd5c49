//! A lease's token. On one server it is that server's own. Across several it is `ADDRESS=TOKEN`
//! for each, joined by commas.

use crate::api::client::Address;

pub fn join<'a>(parts: impl IntoIterator<Item = (&'a Address, &'a str)>) -> String {
    match &Vec::from_iter(parts)[..] {
        [(_, token)] => (*token).to_owned(),
        parts => {
            Vec::from_iter(parts.iter().map(|(address, it)| format!("{address}={it}"))).join(",")
        }
    }
}

/// Each server's address and token. Empty for the token of one server.
pub fn parts(token: &str) -> Vec<(&str, &str)> {
    token
        .split(',')
        .filter_map(|part| part.trim().split_once('='))
        .collect()
}

/// `None` if the lease spans other servers.
pub fn part<'a>(token: &'a str, address: &Address) -> Option<&'a str> {
    let (parts, address) = (parts(token), address.to_string());
    let own = parts
        .iter()
        .find(|(it, _)| it.eq_ignore_ascii_case(&address));
    own.map(|(_, token)| *token)
        .or(parts.is_empty().then_some(token))
}
