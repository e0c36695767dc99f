//! The secret last segment of a webhook's path, by which the host knows the API server.

use std::borrow::Cow;

/// No webhook's or Handler's name has an underscore.
const PREFIX: &str = "token_";

/// `secret` must be unguessable.
pub fn from_secret(secret: &[u8]) -> String {
    format!("{PREFIX}{}", secret.iter().take(16).map(|byte| format!("{byte:02x}")).collect::<String>())
}

pub fn is_token(segment: &str) -> bool {
    segment.starts_with(PREFIX)
}

/// The API server quotes a webhook's URL when it cannot call it.
pub fn redact(text: &str) -> Cow<'_, str> {
    let start = format!("/{PREFIX}");
    let Some((first, rest)) = text.split_once(&start) else { return text.into() };
    let rest = rest.split(&start).map(|part| part.trim_start_matches(|c: char| c.is_ascii_hexdigit()));
    std::iter::once(first).chain(rest).collect::<Vec<_>>().join(&format!("{start}…")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_taken_out_wherever_a_url_holds_it() {
        let url = format!("https://h/validate/a/b/c/{}?timeout=10s", from_secret(&[0xab; 32]));
        let shown = "https://h/validate/a/b/c/token_…?timeout=10s";
        assert_eq!(redact(&format!("Post {url}: refused; {url}")), format!("Post {shown}: refused; {shown}"));
        assert_eq!(redact("no token_ab here"), "no token_ab here");
    }
}
