//! The names of artifacts, and patterns that cover them.

use std::fmt;
use std::str::FromStr;

use oci_client::Reference;
use trimtab_core::access::Endpoint;
use trimtab_core::text::clip;

/// What marks a module in a registry, where a file could stand too.
pub const SCHEME: &str = "oci://";

/// `REGISTRY/REPOSITORY`, with a tag, a digest or both. The digest counts if there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    reference: Reference,
    registry: Endpoint,
}

pub(super) fn is_digest(text: &str) -> bool {
    let is_hash = |hash: &str| hash.len() == 64 && hash.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    text.strip_prefix("sha256:").is_some_and(is_hash)
}

/// Docker Hub goes by three names.
fn registry(authority: &str) -> Result<Endpoint, String> {
    let is_hub = matches!(authority, "index.docker.io" | "registry-1.docker.io");
    if is_hub { "docker.io" } else { authority }.parse()
}

impl FromStr for Image {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = |why: &dyn fmt::Display| {
            let text = clip(text, 200);
            format!(
                "{text:?} is not an image ({why}). Write it like registry.example.com/team/myapp:1.0, in lower case"
            )
        };
        if !text.is_ascii() {
            return Err(invalid(&"it is not ASCII"));
        }
        let reference: Reference = text.strip_prefix(SCHEME).unwrap_or(text).parse().map_err(|why| invalid(&why))?;
        if reference.digest().is_some_and(|digest| !is_digest(digest)) {
            return Err(invalid(&"its digest is not a SHA-256"));
        }
        Ok(Self { registry: registry(reference.registry()).map_err(|why| invalid(&why))?, reference })
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reference.fmt(f)
    }
}

impl Image {
    /// As it was written.
    pub fn registry(&self) -> &str {
        self.reference.registry()
    }

    pub(super) fn authority(&self) -> &str {
        self.reference.resolve_registry()
    }

    pub fn repository(&self) -> &str {
        self.reference.repository()
    }

    pub fn digest(&self) -> Option<&str> {
        self.reference.digest()
    }

    /// What the registry is asked for.
    pub(super) fn version(&self) -> &str {
        self.digest().or(self.reference.tag()).unwrap_or("latest")
    }

    /// The same name and tag, held to this digest.
    pub fn pinned(&self, digest: &str) -> Self {
        let (registry, repository) = (self.registry().into(), self.repository().into());
        let reference = match self.reference.tag() {
            Some(tag) => Reference::with_tag_and_digest(registry, repository, tag.into(), digest.into()),
            None => Reference::with_digest(registry, repository, digest.into()),
        };
        Self { reference, registry: self.registry.clone() }
    }
}

/// `HOST[:PORT][/PATH]`: a registry as egress names it, or some of its repositories.
#[derive(Clone, Debug)]
pub struct Prefix {
    registry: Endpoint,
    path: String,
}

impl FromStr for Prefix {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.strip_prefix(SCHEME).unwrap_or(text);
        let (authority, path) = text.split_once('/').unwrap_or((text, ""));
        if text.contains("://")
            || !path.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-' | b'/'))
        {
            return Err("write it like registry.example.com or registry.example.com:5000/team".into());
        }
        Ok(Self { registry: registry(authority)?, path: path.trim_end_matches('/').into() })
    }
}

impl Prefix {
    pub(super) fn covers(&self, image: &Image) -> bool {
        let rest = image.repository().strip_prefix(&self.path);
        self.registry.covers(&image.registry)
            && rest.is_some_and(|rest| self.path.is_empty() || rest.is_empty() || rest.starts_with('/'))
    }

    /// Orders prefixes that cover one image, the narrowest last.
    pub(super) fn narrowness(&self) -> (bool, usize) {
        (!self.registry.host.contains('*'), self.path.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_covers_whole_names_and_whole_segments() {
        let covers = |prefix: &str, image: &str| prefix.parse::<Prefix>().unwrap().covers(&image.parse().unwrap());
        assert!(covers("a.example/team", "a.example/team/app:1") && covers("a.example/team/", "A.example:443/team"));
        assert!(covers("*.example", "a.example/app") && covers("index.docker.io", "team/app"));
        for image in
            ["a.example/team-b/app", "a.example:5000/team/app", "a.example.org/team/app", "b.example/a.example/team"]
        {
            assert!(!covers("a.example/team", image), "{image}");
        }
    }

    #[test]
    fn nothing_in_a_name_can_change_what_a_url_means() {
        for text in [
            "",
            "a.example/../b",
            "a.example/b?c",
            "u:p@a.example/b",
            "a.example:0/b",
            "a.example/b:é",
            "https://a.example/b",
        ] {
            assert!(text.parse::<Image>().is_err(), "{text}");
        }
    }
}
