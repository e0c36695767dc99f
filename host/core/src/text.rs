//! Text from guests and clusters, made safe to show.

use std::borrow::Cow;

/// At most `limit` bytes of `text`, ending in an ellipsis if it was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let end = text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end]).into()
}

/// Escapes whatever could start a line, drive a terminal or reorder what is shown.
pub fn one_line(text: &str) -> Cow<'_, str> {
    let unsafe_char = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(unsafe_char) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if unsafe_char(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

/// A file's text: UTF-8, or what its byte order mark says. What does not decode becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    decode_checked(bytes).0
}

/// As [`decode`], with whether any of it did not decode.
pub fn decode_checked(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, had_errors) = encoding_rs::UTF_8.decode(bytes);
    (text, had_errors)
}

/// An RFC 1123 label: the form of a namespace.
pub fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !text.starts_with('-')
        && !text.ends_with('-')
}

/// An RFC 1123 subdomain: the form of most names, and of API groups.
pub fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

/// A label's value, or the part of its key after the slash.
pub fn is_label_word(text: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(edge)
        && text.ends_with(edge)
        && text.chars().all(|c| edge(c) || matches!(c, '-' | '_' | '.'))
}

/// The form of a label's key and of a finalizer.
pub fn is_qualified_name(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_label_word(name),
        None => is_label_word(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_never_splits_a_character_or_passes_the_limit() {
        for limit in 3..20 {
            assert!(clip("ééééé🦀🦀🦀", limit).len() <= limit);
        }
        assert_eq!(clip("short", 5), "short");
    }

    #[test]
    fn text_cannot_start_a_line_or_drive_a_terminal() {
        assert_eq!(one_line("é\nb\x1b[2J\u{202e}"), "é\\nb\\u{1b}[2J\\u{202e}");
    }
}
