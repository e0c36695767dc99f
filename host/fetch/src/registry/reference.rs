//! The names of artifacts, and patterns that cover them.
//!
//! Docker's grammar, by hand: `oci-client` compiles a regular expression of megabytes for it, which admits non-ASCII tags.

use std::fmt;
use std::str::FromStr;

use trimtab_core::access::Endpoint;
use trimtab_core::text::clip;

/// What marks a module in a registry, where a file could stand too.
pub const SCHEME: &str = "oci://";

const HUB: &str = "docker.io";

/// `REGISTRY/REPOSITORY`, with a tag, a digest or both. The digest counts if there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    registry: String,
    endpoint: Endpoint,
    repository: String,
    tag: Option<String>,
    digest: Option<String>,
}

pub(super) fn is_digest(text: &str) -> bool {
    let is_hash = |hash: &str| hash.len() == 64 && hash.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    text.strip_prefix("sha256:").is_some_and(is_hash)
}

/// Docker Hub goes by three names.
fn canonical(registry: &str) -> &str {
    if matches!(registry, "index.docker.io" | "registry-1.docker.io") { HUB } else { registry }
}

fn is_path(path: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_segment = |segment: &str| {
        segment.starts_with(is_edge)
            && segment.ends_with(is_edge)
            && segment.chars().all(|c| is_edge(c) || "._-".contains(c))
    };
    path.len() <= 255 && path.split('/').all(is_segment)
}

fn is_tag(tag: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    tag.len() <= 128 && tag.starts_with(is_word) && tag.chars().all(|c| is_word(c) || ".-".contains(c))
}

impl FromStr for Image {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = |part: &str| {
            let text = clip(text, 200);
            format!(
                "the {part} in {text:?} is not valid. Write it like registry.example.com/team/myapp:1.0, in lower case"
            )
        };
        let name = text.strip_prefix(SCHEME).unwrap_or(text);
        let (name, digest) = name.split_once('@').map_or((name, None), |(name, digest)| (name, Some(digest)));
        let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = tagged.map_or((name, digest.is_none().then_some("latest")), |(name, tag)| (name, Some(tag)));
        let located = name.split_once('/').filter(|(first, _)| first.contains(['.', ':']) || *first == "localhost");
        let (registry, path) = located.map_or((HUB, name), |(registry, path)| (canonical(registry), path));
        let endpoint = registry.parse().ok().filter(|_| !registry.contains('*')).ok_or_else(|| invalid("registry"))?;
        let parts = [
            ("SHA-256 digest", digest.is_none_or(is_digest)),
            ("repository", is_path(path)),
            ("tag", tag.is_none_or(is_tag)),
        ];
        if let Some((part, _)) = parts.into_iter().find(|(_, is_valid)| !is_valid) {
            return Err(invalid(part));
        }
        let repository = if registry == HUB && !path.contains('/') { format!("library/{path}") } else { path.into() };
        Ok(Self {
            registry: registry.into(),
            endpoint,
            repository,
            tag: tag.map(Into::into),
            digest: digest.map(Into::into),
        })
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

impl Image {
    pub fn registry(&self) -> &str {
        &self.registry
    }

    pub(super) fn is_on_docker_hub(&self) -> bool {
        self.registry == HUB
    }

    /// Where the registry listens.
    pub(super) fn authority(&self) -> &str {
        if self.is_on_docker_hub() { "registry-1.docker.io" } else { &self.registry }
    }

    pub fn repository(&self) -> &str {
        &self.repository
    }

    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    /// What the registry is asked for.
    pub(super) fn version(&self) -> &str {
        self.digest().or(self.tag.as_deref()).unwrap_or_default()
    }

    /// The same name and tag, held to this digest.
    pub fn pinned(&self, digest: &str) -> Self {
        Self { digest: Some(digest.into()), ..self.clone() }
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
        let path = path.trim_end_matches('/');
        if text.contains("://") || !(path.is_empty() || is_path(path)) {
            return Err("write it like registry.example.com or registry.example.com:5000/team".into());
        }
        Ok(Self { registry: canonical(authority).parse()?, path: path.into() })
    }
}

impl Prefix {
    pub(super) fn covers(&self, image: &Image) -> bool {
        let rest = image.repository().strip_prefix(&self.path);
        self.registry.covers(&image.endpoint)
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
    fn a_short_name_is_completed_as_docker_does() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (short, full) in [
            ("app", "docker.io/library/app:latest"),
            ("oci://index.docker.io/team/app:1", "docker.io/team/app:1"),
            ("localhost/app", "localhost/app:latest"),
            ("[::1]:5000/a/b_c", "[::1]:5000/a/b_c:latest"),
            (&format!("host:5000/app@{digest}"), &format!("host:5000/app@{digest}")),
        ] {
            assert_eq!(short.parse::<Image>().unwrap().to_string(), full);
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
