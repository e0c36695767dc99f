//! YAML and JSON files as people save them, and YAML as kubectl reads it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

const MAX_FILE_BYTES: u64 = 256 << 20;

/// How a path is named in a message.
pub fn shown(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// The documents of a file, or of standard input for `-`. Empty ones are left out.
pub fn read_documents(path: &Path) -> Result<Vec<Value>> {
    let read = || {
        let source: Box<dyn Read> =
            if path == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            bail!("it is larger than {} MiB", MAX_FILE_BYTES >> 20);
        }
        parse(&decode(bytes)?)
    };
    read().with_context(|| format!("cannot read {}", shown(path)))
}

/// The objects of a file, with the items of Lists in their place.
pub fn read_objects(path: &Path) -> Result<Vec<Value>> {
    fn unpack(mut document: Value, objects: &mut Vec<Value>) {
        let kind = document["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(String::from);
        match (kind, document.get_mut("items").map(Value::take), document) {
            (Some(kind), Some(items), list) if items.is_array() || items.is_null() => {
                for mut item in if let Value::Array(items) = items { items } else { Vec::new() } {
                    // The API server leaves both out of a list's items.
                    if let Some(fields) = item.as_object_mut().filter(|_| !kind.is_empty()) {
                        fields.entry("kind").or_insert_with(|| kind.clone().into());
                        fields.entry("apiVersion").or_insert_with(|| list["apiVersion"].clone());
                    }
                    unpack(item, objects);
                }
            }
            (_, _, Value::Array(items)) => items.into_iter().for_each(|item| unpack(item, objects)),
            (_, items, mut object) => {
                items.into_iter().for_each(|items| object["items"] = items);
                objects.push(object);
            }
        }
    }
    let mut objects = Vec::new();
    read_documents(path)?.into_iter().for_each(|document| unpack(document, &mut objects));
    Ok(objects)
}

fn decode(bytes: Vec<u8>) -> Result<String> {
    let (text, had_errors) = trimtab_core::text::decode_checked(&bytes);
    if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| had_errors) {
        bail!("line {} is not UTF-8. Save the file as UTF-8", text[..at].matches('\n').count() + 1);
    }
    Ok(text.into())
}

fn parse(text: &str) -> Result<Vec<Value>> {
    // Files joined by `cat` carry a mark each.
    let text = text.replace("\n\u{feff}", "\n");
    // JSON first: YAML refuses its tabs and surrogate pairs, and several values in a row.
    let as_json: serde_json::Result<Vec<Value>> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    let mut documents = match as_json {
        Ok(documents) => documents,
        Err(_) => {
            let mut budget = serde_saphyr::Budget::default();
            let plenty = MAX_FILE_BYTES as usize;
            (budget.max_documents, budget.max_events, budget.max_nodes) = (plenty, plenty, plenty);
            (budget.max_total_scalar_bytes, budget.max_depth) = (plenty, 120);
            let mut options = serde_saphyr::Options::default();
            // A snippet could show a Secret. kubectl reads 0644 as octal.
            (options.budget, options.with_snippet, options.legacy_octal_numbers) = (Some(budget), false, true);
            serde_saphyr::from_multiple_with_options(&text, options)
                .map_err(|error| anyhow!("it is not valid YAML: {error}"))?
        }
    };
    documents.retain(|document| !document.is_null());
    documents.iter_mut().for_each(drop_zero_fractions);
    Ok(documents)
}

/// kubectl sends 2.0 as 2, so it fits a field that takes an integer.
fn drop_zero_fractions(value: &mut Value) {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        _ => {
            if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < EXACT) {
                *value = (whole as i64).into();
            }
        }
    }
}

pub fn write(value: &Value) -> Result<String> {
    /// Puts what tells one object from another first, and the rest in order.
    struct Ordered<'a>(&'a Value);

    impl serde::Serialize for Ordered<'_> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            match self.0 {
                Value::Object(fields) => {
                    let mut fields: Vec<_> = fields.iter().map(|(key, value)| (key, Ordered(value))).collect();
                    fields.sort_by_key(|(key, _)| {
                        ["apiVersion", "kind", "metadata", "name"].iter().position(|first| first == key).unwrap_or(4)
                    });
                    serializer.collect_map(fields)
                }
                Value::Array(items) => serializer.collect_seq(items.iter().map(Ordered)),
                // kubectl takes a tab at the start of a block for bad indentation.
                Value::String(text) if text.trim_start_matches('\n').starts_with('\t') => {
                    serde_saphyr::DoubleQuoted(text).serialize(serializer)
                }
                scalar => scalar.serialize(serializer),
            }
        }
    }
    let mut options = serde_saphyr::SerializerOptions::default();
    // Folding would split a long line of a description or a script.
    (options.min_fold_chars, options.folded_wrap_chars) = (usize::MAX, usize::MAX);
    Ok(serde_saphyr::to_string_with_options(&Ordered(value), options)?)
}

pub fn write_all(objects: &[Value]) -> Result<String> {
    Ok(objects.iter().map(write).collect::<Result<Vec<_>>>()?.join("---\n"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn files_as_people_save_them_read_like_clean_ones() {
        let clean = [json!({"a": "é\nb\n"}), json!({"mode": 420})];
        let saved = "\u{feff}# note\r\n---\r\n---\r\na: |\r\n  é\r\n  b\r\n--- # next\r\n# nothing\r\n---\r\nmode: 0644\r\n...\r\n";
        assert_eq!(parse(&decode(saved.into()).unwrap()).unwrap(), clean);
        let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(parse(&decode(utf16).unwrap()).unwrap(), clean);
        assert_eq!(parse("{\n\t\"a\": \"\\u00e9\\nb\\n\"}\n{\"mode\": 420}").unwrap(), clean);
        assert!(parse("").unwrap().is_empty());
    }

    #[test]
    fn text_that_looks_like_something_else_stays_text() {
        let texts = [
            "yes",
            "no",
            "y",
            "on",
            "null",
            "~",
            "",
            "1",
            "1e3",
            "0644",
            "0x1f",
            "1_000",
            "2026-01-01",
            "a: b",
            "- a",
            "*",
            "#",
            " a",
            "a\n---\nb",
            "a\n",
            "\n",
            "\u{85}",
            "\u{2028}",
            "<<",
            "\r\n",
            "\t",
        ];
        for text in texts {
            let object = json!({"value": text, text: [text]});
            assert_eq!(parse(&write(&object).unwrap()).unwrap(), [object], "{text:?}");
        }
    }
}
