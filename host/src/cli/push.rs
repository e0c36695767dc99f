//! `trimtab push`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::registry::ConnectionFlags;
use super::stdout::print;
use trimtab_fetch::{Image, read_file};

fn annotation(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

#[derive(clap::Args)]
pub struct Push {
    /// The .wasm file
    #[arg(value_name = "MODULE")]
    path: PathBuf,
    /// Where to put it: oci://REGISTRY/REPOSITORY:TAG
    image: Image,
    /// An annotation of the manifest. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = annotation)]
    annotation: Vec<(String, String)>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl Push {
    pub async fn execute(self) -> Result<()> {
        let Self { path, image, annotation, connection } = self;
        if image.digest().is_some() {
            bail!("{image} has a digest, which only the push can tell. Name a tag");
        }
        let read = || -> Result<Vec<u8>> {
            let wasm = read_file(&path)?;
            trimtab_sandbox::check_module(&wasm)?;
            Ok(wasm)
        };
        let wasm = read().with_context(|| format!("cannot load {}", path.display()))?;
        let (registries, file_name) =
            (connection.registries()?, path.file_name().unwrap_or_default().to_string_lossy());
        let mut session = registries.user_session(image.clone());
        let pushed = session.push(wasm, file_name.trim_end_matches(".gz"), annotation.into_iter().collect()).await;
        print(&format!("{}\n", pushed.with_context(|| format!("cannot push {image}"))?))
    }
}
