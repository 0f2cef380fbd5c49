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

/// Returns each server's address and token. The list is empty for a lease on a single server.
pub fn parts(token: &str) -> Vec<(&str, &str)> {
    token
        .split(',')
        .filter_map(|part| part.trim().split_once('='))
        .collect()
}

/// Returns the token for the server at `address`, or `None` if the lease spans only other servers.
pub fn part<'a>(token: &'a str, address: &Address) -> Option<&'a str> {
    let parts = parts(token);
    let address = address.to_string();
    let own = parts
        .iter()
        .find(|(it, _)| it.eq_ignore_ascii_case(&address));
    own.map(|(_, token)| *token)
        .or(parts.is_empty().then_some(token))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_server_finds_its_own_part_of_a_joined_token() {
        let [first, second, other] =
            ["bay1:7500", "bay2:7500", "bay3:7500"].map(|it| Address::parse(it).unwrap());
        let token = join([(&first, "aa"), (&second, "bb")]);
        assert_eq!(token, "bay1:7500=aa,bay2:7500=bb");
        assert_eq!(part(&token, &second), Some("bb"));
        assert_eq!(part(&token, &other), None);
        assert_eq!(join([(&first, "aa")]), "aa");
        assert_eq!(part("aa", &other), Some("aa"));
    }
}
