//! Label and field selectors in kubectl's syntax, evaluated in the host.

use crate::text::{clip, is_label_word, is_qualified_name};
use crate::{Error, Result, View};

const MAX_SELECTOR_BYTES: usize = 8192;
const MAX_REQUIREMENTS: usize = 32;

/// Where a requirement looks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Path {
    Label(String),
    Field(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists(bool),
    Above(i64),
    Below(i64),
}

impl Test {
    fn passes(&self, value: Option<&str>) -> bool {
        let among = |values: &[String]| values.iter().any(|wanted| Some(wanted.as_str()) == value);
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match self {
            Self::In(values) => among(values),
            Self::NotIn(values) => !among(values),
            Self::Exists(wanted) => value.is_some() == *wanted,
            Self::Above(bound) => number().is_some_and(|number| number > *bound),
            Self::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

/// Requirements that must all hold. The default matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(Vec<(Path, Test)>);

/// In kubectl's syntax, with labels and fields in one list. `{:#}` leaves out the values of fields.
impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let terms = self.0.iter().map(|(path @ (Path::Label(key) | Path::Field(key)), test)| match test {
            Test::In(_) if f.alternate() && matches!(path, Path::Field(_)) => format!("{key}=…"),
            Test::NotIn(_) if f.alternate() && matches!(path, Path::Field(_)) => format!("{key}!=…"),
            Test::In(values) if values.len() == 1 => format!("{key}={}", values[0]),
            Test::NotIn(values) if values.len() == 1 => format!("{key}!={}", values[0]),
            Test::In(values) => format!("{key} in ({})", values.join(",")),
            Test::NotIn(values) => format!("{key} notin ({})", values.join(",")),
            Test::Exists(wanted) => format!("{}{key}", if *wanted { "" } else { "!" }),
            Test::Above(bound) => format!("{key}>{bound}"),
            Test::Below(bound) => format!("{key}<{bound}"),
        });
        let terms = terms.collect::<Vec<_>>().join(",");
        f.write_str(&terms)
    }
}

impl Selector {
    pub fn parse(labels: &str, fields: &str) -> Result<Self> {
        let bad = |kind: &str, term: &str, example: &str| {
            let term = clip(term.trim(), 200);
            Error::invalid(format!("{term:?} is not a {kind} selector: write it like {example}"))
        };
        let (label_terms, field_terms) = (terms(labels, true), terms(fields, false));
        if labels.len() + fields.len() > MAX_SELECTOR_BYTES || label_terms.len() + field_terms.len() > MAX_REQUIREMENTS
        {
            return Err(Error::invalid(format!(
                "a selector holds at most {MAX_REQUIREMENTS} requirements in {MAX_SELECTOR_BYTES} bytes: filter further in the module"
            )));
        }
        let labels = label_terms.into_iter().map(|term| {
            label_requirement(term.trim()).ok_or_else(|| bad("label", term, "tier=web,env in (a,b),!legacy"))
        });
        let fields = field_terms.into_iter().map(|term| {
            field_requirement(term).ok_or_else(|| bad("field", term, "spec.nodeName=a,status.phase!=Failed"))
        });
        labels.chain(fields).collect::<Result<_>>().map(Self)
    }

    /// Adds an equality, in front, so that it becomes the anchor.
    pub fn anchored(mut self, path: Path, value: &str) -> Self {
        self.0.insert(0, (path, Test::In(vec![value.into()])));
        self
    }

    /// The first equality: what an index can look up.
    pub fn anchor(&self) -> Option<(&Path, &str)> {
        self.equalities().next()
    }

    pub fn equalities(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.0.iter().filter_map(|(path, test)| match test {
            Test::In(values) if values.len() == 1 => Some((path, values[0].as_str())),
            _ => None,
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(path, _)| path)
    }

    pub fn matches(&self, object: &View<'_>) -> bool {
        self.0.iter().all(|(path, test)| test.passes(object.value(path).as_deref()))
    }

    /// Like `matches`, on values that the caller has already looked up.
    pub fn matches_values<'a>(&self, value: impl Fn(&Path) -> Option<&'a str>) -> bool {
        self.0.iter().all(|(path, test)| test.passes(value(path)))
    }

    /// True only if no object can match both.
    pub fn excludes(&self, other: &Self) -> bool {
        let one_way = |ours: &Self, theirs: &Self| {
            ours.0.iter().any(|(path, test)| {
                theirs.0.iter().filter(|(other, _)| other == path).any(|(_, their_test)| match test {
                    Test::In(values) => !values.iter().any(|value| their_test.passes(Some(value))),
                    Test::Exists(false) => !their_test.passes(None),
                    _ => false,
                })
            })
        };
        one_way(self, other) || one_way(other, self)
    }

    /// Roughly the bytes that it holds.
    pub fn weight(&self) -> usize {
        let weigh = |(Path::Label(path) | Path::Field(path), test): &(Path, Test)| match test {
            Test::In(values) | Test::NotIn(values) => path.len() + values.iter().map(|v| v.len() + 32).sum::<usize>(),
            _ => path.len() + 32,
        };
        self.0.iter().map(weigh).sum()
    }
}

/// Splits at commas that are neither escaped nor, where there are sets, inside one.
fn terms(text: &str, has_sets: bool) -> Vec<&str> {
    if text.trim().is_empty() {
        return Vec::new();
    }
    let (mut in_set, mut escaped) = (false, false);
    let separates = |c: char| {
        in_set = has_sets && (c == '(' || in_set && c != ')');
        let separates = c == ',' && !in_set && !escaped;
        escaped = c == '\\' && !escaped;
        separates
    };
    text.split(separates).collect()
}

fn label_requirement(term: &str) -> Option<(Path, Test)> {
    let label = |key: &str| is_qualified_name(key).then(|| Path::Label(key.into()));
    if let Some(key) = term.strip_prefix('!') {
        return Some((label(key.trim())?, Test::Exists(false)));
    }
    let end = term.find(|c: char| c.is_whitespace() || "!=<>(".contains(c)).unwrap_or(term.len());
    let (key, rest) = (&term[..end], term[end..].trim_start());
    let word = |value: &str| Some(value.trim()).filter(|v| v.is_empty() || is_label_word(v)).map(String::from);
    let set =
        |text: &str| text.trim().strip_prefix('(')?.strip_suffix(')')?.split(',').map(word).collect::<Option<Vec<_>>>();
    let operator = ["==", "!=", "=", ">", "<", "notin", "in"].into_iter().find(|operator| rest.starts_with(operator));
    let operand = &rest[operator.map_or(0, str::len)..];
    let test = match operator {
        None if rest.is_empty() => Test::Exists(true),
        Some("=" | "==") => Test::In(vec![word(operand)?]),
        Some("!=") => Test::NotIn(vec![word(operand)?]),
        Some(">") => Test::Above(operand.trim().parse().ok()?),
        Some("<") => Test::Below(operand.trim().parse().ok()?),
        Some("in") => Test::In(set(operand)?),
        Some("notin") => Test::NotIn(set(operand)?),
        _ => return None,
    };
    Some((label(key)?, test))
}

fn field_requirement(term: &str) -> Option<(Path, Test)> {
    let (path, operand) = term.split_once('=')?;
    let (path, equal, operand) = match path.strip_suffix('!') {
        Some(path) => (path, false, operand),
        None => (path, true, operand.strip_prefix('=').unwrap_or(operand)),
    };
    let path = path.trim().trim_start_matches('.');
    if path.is_empty() || path.len() > 512 || path.contains(char::is_whitespace) {
        return None;
    }
    let (mut value, mut chars) = (String::new(), operand.trim().chars());
    while let Some(c) = chars.next() {
        value.push(if c == '\\' { chars.next().filter(|next| "\\,=".contains(*next))? } else { c });
    }
    Some((Path::Field(path.into()), if equal { Test::In(vec![value]) } else { Test::NotIn(vec![value]) }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{for_seeds, object};
    use serde_json::json;

    fn matches(labels: &str, fields: &str) -> bool {
        let metadata = json!({"name": "a", "labels": {"tier": "web", "a.io/n": "3", "empty": ""}});
        let object = object(json!({"metadata": metadata, "spec": {"n": 3, "on": true, "text": "a,b=c"}}));
        Selector::parse(labels, fields).unwrap().matches(&View::new(&object))
    }

    #[test]
    fn labels_follow_kubectl() {
        for yes in ["", "tier", "!no", "tier == web", "no!=x", "tier in (db, web),no notin (x)", "a.io/n>2", "empty="] {
            assert!(matches(yes, ""), "{yes}");
        }
        for no in ["no", "!tier", "tier=db", "tier!=web", "no in (x)", "a.io/n<3", "no=", "tier,no"] {
            assert!(!matches(no, ""), "{no}");
        }
    }

    #[test]
    fn fields_work_on_any_path() {
        for yes in ["spec.n=3", "spec.on==true", "spec.no=", "spec.no!=x", r"spec.text=a\,b\=c,metadata.name=a"] {
            assert!(matches("", yes), "{yes}");
        }
        assert!(!matches("", "spec.n!=3") && !matches("", "spec.no=x"));
    }

    #[test]
    fn a_malformed_selector_is_refused() {
        for labels in ["a b", "=x", "a=b=c", "a in b", "a in (b", "a,,b", "a>x", "a=é"] {
            assert!(Selector::parse(labels, "").is_err(), "{labels}");
        }
        assert!(Selector::parse("", "spec.a").is_err());
        assert!(Selector::parse(&["a"; 33].join(","), "").is_err());
    }

    #[test]
    fn no_text_panics_the_parser() {
        let alphabet: Vec<char> = "ain=!<>(), \\é./".chars().collect();
        for_seeds(2000, |rng| {
            let text: String = (0..rng.usize(..12)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
            for outcome in [Selector::parse(&text, ""), Selector::parse("", &text)] {
                assert!(outcome.is_ok() || outcome.is_err_and(|error| error.is(crate::reason::INVALID)));
            }
        });
    }

    #[test]
    fn only_provably_disjoint_selectors_exclude_each_other() {
        let excludes = |a, b| Selector::parse(a, "").unwrap().excludes(&Selector::parse(b, "").unwrap());
        assert!(excludes("a=1", "a=2") && excludes("a", "!a") && excludes("a!=1", "a=1"));
        assert!(!excludes("a=1", "b=2") && !excludes("", "a=1") && !excludes("a in (1,2)", "a=2"));
    }
}
