//! Keeping the password and the query of an address out of all output, however it is misspelt.

/// Removes the credentials and the query from every line of `text` that has an address.
pub fn redact(text: &str) -> String {
    text.split('\n').map(redact_one).collect::<Vec<_>>().join("\n")
}

/// For text that is one address, or none.
pub fn redact_one(text: &str) -> String {
    let scheme = text.find("://").filter(|&end| {
        let word = text[..end].rsplit(char::is_whitespace).next().unwrap_or_default();
        !text[..end].contains(['@', '?']) && !word.contains(':')
    });
    let (scheme, rest) = text.split_at(scheme.map_or(0, |end| end + 3));
    let is_address = !scheme.is_empty() || has_credentials(rest) || has_query(rest);
    let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    match rest.split('?').next().unwrap_or_default() {
        _ if !is_address => text.to_owned(),
        // An `@` after a `?` may belong to either secret, so neither side of it is safe.
        _ if credentials.contains('?') => format!("{scheme}..."),
        // What stands where the port belongs may be a password whose host is missing.
        rest => match rest.split('/').next().and_then(|host| host.split_once(':')) {
            Some((user, port))
                if !user.starts_with('[') && !port.bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                format!("{scheme}{user}:...")
            }
            _ => format!("{scheme}{rest}"),
        },
    }
}

/// Whether `text` may be an address with a secret. What begins like a path is none.
pub fn has_secret(text: &str) -> bool {
    let is_drive =
        text.get(1..3).is_some_and(|start| matches!(start, r":\" | ":/")) && cfg!(windows);
    let is_path = is_drive
        || text.starts_with("./")
        || text.starts_with("../")
        || (text.starts_with('/') && !text.starts_with("//"));
    (text.contains("://") || !is_path) && redact_one(text) != text
}

/// As in `user:password@host` and `token@host.example`, but not `job@2` or `runc@1.4.0`.
fn has_credentials(text: &str) -> bool {
    text.rsplit_once('@').is_some_and(|(before, after)| {
        let host = after.split('/').next().unwrap_or_default();
        let is_named = host
            .rsplit_once('.')
            .is_some_and(|(_, top)| top.starts_with(|c: char| c.is_ascii_alphabetic()));
        let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        before.contains(':') || before.contains("//") || host == "localhost" || is_named || has_port
    })
}

fn has_query(text: &str) -> bool {
    text.split_once('?').is_some_and(|(before, query)| query.contains('=') || before.contains('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redaction_survives_malformed_urls_and_spares_other_text() {
        for (text, clean) in [
            ("x https://u:p@h/a?sig=1\ny", "x https://h/a\ny"),
            ("http://u:p/w d@h:99999/", "http://h:99999/"),
            ("http://h/?who=a@secret", "http://..."),
            ("https:/u:p@h/", "h/"),
            ("https://u:p%40h/x", "https://u:..."),
            ("https://[::1]:8/x", "https://[::1]:8/x"),
            ("h/x?sig=1", "h/x"),
            ("token@h.example/x", "h.example/x"),
            ("token@localhost/x", "localhost/x"),
            ("https//token@h/x", "h/x"),
            ("what? a@b", "what? a@b"),
            ("workspace@2/runc@1.4.0", "workspace@2/runc@1.4.0"),
        ] {
            assert_eq!(redact(text), clean);
        }
    }
}
