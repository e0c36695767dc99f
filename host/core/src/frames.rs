//! Cuts the API server's byte streams into objects, however the network has cut them.
//!
//! Invariant: no more than one object is ever held, so a long reply costs no more memory than a short one.

use crate::{Error, Result};

/// The API server stores nothing near this size.
const MAX_OBJECT_BYTES: usize = 32 << 20;

/// The start of a frame whose end has not come yet.
#[derive(Default)]
struct Partial(Vec<u8>);

impl Partial {
    fn keep(&mut self, bytes: &[u8]) -> Result<()> {
        if self.0.len() + bytes.len() > MAX_OBJECT_BYTES {
            return Err(Error::unavailable("the API server sent an object without end"));
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn finish<E: From<Error>>(&mut self, end: &[u8], take: impl FnOnce(&str) -> Result<(), E>) -> Result<(), E> {
        if self.0.is_empty() {
            return take(&String::from_utf8_lossy(end));
        }
        self.keep(end)?;
        take(&String::from_utf8_lossy(&std::mem::take(&mut self.0)))
    }
}

/// A watch: one event on each line.
#[derive(Default)]
pub struct Lines(Partial);

impl Lines {
    pub fn feed<E: From<Error>>(
        &mut self,
        mut data: &[u8],
        mut take: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(end) = memchr::memchr(b'\n', data) {
            self.0.finish(&data[..end], &mut take)?;
            data = &data[end + 1..];
        }
        Ok(self.0.keep(data)?)
    }

    pub fn is_between_lines(&self) -> bool {
        self.0.0.is_empty()
    }
}

/// A list: an object whose only array is `items`.
#[derive(Default)]
pub struct Items {
    item: Partial,
    /// All else, with the array left empty.
    envelope: Partial,
    depth: usize,
    in_array: bool,
    in_string: bool,
    escaped: bool,
}

impl Items {
    pub fn feed(&mut self, data: &[u8], mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let (mut from, mut at) = (0, 0);
        while let Some(&byte) = data.get(at) {
            if self.in_string {
                at += self.skip_string(&data[at..]);
                continue;
            }
            match (byte, self.depth, self.in_array) {
                (b'"', ..) => self.in_string = true,
                (b'[', 1, _) => {
                    self.envelope.keep(&data[from..=at])?;
                    self.in_array = true;
                }
                // The wrong bracket goes into the envelope, and spoils it.
                (b']' | b'}', 2, true) => (self.in_array, from) = (false, at),
                (b'{' | b'[', 2, true) => from = at,
                (b'}' | b']', 3, true) => self.item.finish(&data[from..=at], &mut take)?,
                _ => {}
            }
            match byte {
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            at += 1;
        }
        match self.in_array {
            false => self.envelope.keep(&data[from..]),
            true if self.depth > 2 => self.item.keep(&data[from..]),
            true => Ok(()),
        }
    }

    /// The list without its items. It is valid JSON only if the list came whole.
    pub fn envelope(&self) -> &[u8] {
        &self.envelope.0
    }

    /// Returns how many bytes it has passed.
    fn skip_string(&mut self, data: &[u8]) -> usize {
        if std::mem::take(&mut self.escaped) {
            return 1;
        }
        let Some(at) = memchr::memchr2(b'"', b'\\', data) else { return data.len() };
        (self.escaped, self.in_string) = (data[at] == b'\\', data[at] == b'\\');
        at + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::for_seeds;
    use serde_json::{Value, json};

    fn tricky(rng: &mut fastrand::Rng) -> Vec<Value> {
        let text = |rng: &mut fastrand::Rng| -> String {
            (0..rng.usize(..6)).map(|_| ['"', '\\', '{', '}', '[', ']', '\n', 'é'][rng.usize(..8)]).collect()
        };
        (0..rng.usize(..5)).map(|_| json!({text(rng): [{"a": text(rng)}, [], text(rng)]})).collect()
    }

    #[test]
    fn a_list_gives_the_same_items_and_envelope_wherever_it_is_cut() {
        for_seeds(300, |rng| {
            let items = tricky(rng);
            let list = |items: &[Value]| json!({"apiVersion": "[v1", "items": items, "metadata": {"continue": "]"}});
            let text = if rng.bool() { list(&items).to_string() } else { format!("{:#}", list(&items)) };
            let (mut splitter, mut found) = (Items::default(), Vec::<Value>::new());
            for chunk in text.as_bytes().chunks(rng.usize(1..40)) {
                let take = |item: &str| {
                    found.push(serde_json::from_str(item).unwrap());
                    Ok(())
                };
                splitter.feed(chunk, take).unwrap();
            }
            assert_eq!(found, items);
            assert_eq!(serde_json::from_slice::<Value>(splitter.envelope()).unwrap(), list(&[]));
        });
    }

    #[test]
    fn a_list_that_is_cut_short_has_no_valid_envelope() {
        let text = r#"{"metadata":{},"items":[{"a":1},{"b":2}]}"#;
        for end in 0..text.len() {
            let mut splitter = Items::default();
            splitter.feed(&text.as_bytes()[..end], |_| Ok(())).unwrap();
            assert!(serde_json::from_slice::<Value>(splitter.envelope()).is_err(), "{end}");
        }
    }

    #[test]
    fn an_array_that_ends_in_a_brace_has_no_valid_envelope() {
        let mut splitter = Items::default();
        for byte in br#"{"items":[{}}[]}"# {
            splitter.feed(&[*byte], |_| Ok(())).unwrap();
        }
        assert_eq!(splitter.envelope(), br#"{"items":[}[]}"#);
    }

    #[test]
    fn a_watch_gives_the_same_lines_wherever_it_is_cut() {
        for_seeds(100, |rng| {
            let events: Vec<String> = tricky(rng).iter().map(Value::to_string).collect();
            let text: String = events.iter().flat_map(|event| [event, "\n"]).collect();
            let (mut lines, mut found) = (Lines::default(), Vec::new());
            for chunk in text.as_bytes().chunks(rng.usize(1..40)) {
                let take = |line: &str| -> Result<()> {
                    found.push(line.to_owned());
                    Ok(())
                };
                lines.feed(chunk, take).unwrap();
            }
            assert!(found == events && lines.is_between_lines());
        });
    }

    #[test]
    fn an_object_without_end_is_refused() {
        let (mut lines, chunk) = (Lines::default(), vec![b'x'; MAX_OBJECT_BYTES / 2 + 1]);
        let results = [(); 2].map(|()| lines.feed::<Error>(&chunk, |_| Ok(())).is_ok());
        assert_eq!(results, [true, false]);
    }
}
