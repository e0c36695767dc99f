//! A new project's primary kind, and a sample of it.

/// A sample of each built-in kind. It is the list of those kinds, too.
const BUILT_IN: &str = include_str!("../templates/built-in-kinds.yaml");

#[derive(Clone, Copy)]
pub(crate) struct Kind<'a> {
    pub name: &'a str,
    pub group: &'a str,
    pub version: &'a str,
    pub namespaced: bool,
    /// What follows `metadata` in the sample.
    body: &'a str,
}

impl<'a> Kind<'a> {
    pub(crate) fn custom(name: &'a str, group: &'a str) -> Self {
        let body = "spec:\n  message: Hello from trimtab\n";
        Self { name, group, version: "v1", namespaced: true, body }
    }

    pub(crate) fn built_in(name: &str) -> Option<Self> {
        Self::all_built_in().find(|kind| kind.name.eq_ignore_ascii_case(name))
    }

    pub(crate) fn built_in_names() -> Vec<&'a str> {
        Self::all_built_in().map(|kind| kind.name).collect()
    }

    fn all_built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.split("---\n").filter_map(|sample| {
            let (api_version, rest) = sample.strip_prefix("apiVersion: ")?.split_once("\nkind: ")?;
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            let (kind, body) = rest.split_once('\n')?;
            let name = kind.trim_end_matches(" # cluster-scoped");
            Some(Self { name, group, version, namespaced: name == kind, body })
        })
    }

    pub(crate) fn api_version(&self) -> String {
        match self.group {
            "" => self.version.into(),
            group => format!("{group}/{}", self.version),
        }
    }

    pub(crate) fn plural(&self) -> String {
        let word = self.name.to_ascii_lowercase();
        match word.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
            _ if ["s", "x", "z", "ch", "sh"].iter().any(|end| word.ends_with(end)) => word + "es",
            _ => word + "s",
        }
    }

    pub(crate) fn sample(&self) -> String {
        let Self { name, body, .. } = self;
        // kubectl would read these as a boolean or as null.
        let special = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
        let quote = if special.contains(&&*name.to_ascii_lowercase()) { "\"" } else { "" };
        let api_version = self.api_version();
        format!("apiVersion: {api_version}\nkind: {quote}{name}{quote}\nmetadata:\n  name: sample\n{body}")
    }
}
