//! Installs the programs from their official releases. Nothing is unpacked or made executable
//! before its checksum is right.

use std::env;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use super::{API_SERVER, CONTROLLER_MANAGER, ETCD, KUBECTL, KUBERNETES_MINOR, Progress};

const KUBERNETES_PATCH: u32 = 3;
const ETCD_VERSION: &str = "v3.6.5";
const MIB: u64 = 1 << 20;

/// Where the releases are, and for which machine.
pub struct Releases {
    pub kubernetes: String,
    pub etcd: String,
    pub os: &'static str,
    pub arch: &'static str,
}

impl Releases {
    pub fn from_env() -> Self {
        let base = |variable, official: &str| {
            let mirror = env::var(variable).ok().filter(|url| !url.is_empty());
            mirror.as_deref().unwrap_or(official).trim_end_matches('/').to_owned()
        };
        Self {
            kubernetes: base("TRIMTAB_KUBERNETES_MIRROR", "https://dl.k8s.io/release"),
            etcd: base("TRIMTAB_ETCD_MIRROR", "https://github.com/etcd-io/etcd/releases/download"),
            os: env::consts::OS,
            arch: env::consts::ARCH,
        }
    }

    pub fn install(&self, bin: &Path, progress: Progress) -> Result<()> {
        let arch = match (self.os, self.arch) {
            ("linux", "x86_64") => "amd64",
            ("linux", "aarch64") => "arm64",
            (os, arch) => bail!("they are downloaded only for Linux on x86-64 and arm64, and this is {os} on {arch}"),
        };
        fs::create_dir_all(bin)?;
        let downloader = Downloader { agent: agent(), progress };

        let release = format!("{}/v{KUBERNETES_MINOR}.{KUBERNETES_PATCH}/bin/linux/{arch}", self.kubernetes);
        for name in [API_SERVER, CONTROLLER_MANAGER, KUBECTL] {
            downloader.fetch(&release, name, &format!("{name}.sha256"), bin)?;
        }

        let release = format!("{}/{ETCD_VERSION}", self.etcd);
        let archive = format!("etcd-{ETCD_VERSION}-linux-{arch}.tar.gz");
        downloader.fetch(&release, &archive, "SHA256SUMS", bin)?;
        unpack_etcd(&bin.join(&archive), &bin.join(ETCD)).with_context(|| format!("cannot unpack {archive}"))?;
        fs::remove_file(bin.join(archive))?;

        for name in [ETCD, API_SERVER, CONTROLLER_MANAGER, KUBECTL] {
            fs::set_permissions(bin.join(name), Permissions::from_mode(0o755))?;
        }
        Ok(())
    }
}

fn agent() -> Agent {
    let provider = rustls::crypto::aws_lc_rs::default_provider().into();
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(provider);
    Agent::config_builder()
        .tls_config(tls.build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(60)))
        .timeout_recv_body(Some(Duration::from_secs(30 * 60)))
        .build()
        .into()
}

struct Downloader<'a> {
    agent: Agent,
    progress: Progress<'a>,
}

impl Downloader<'_> {
    /// Saves the release's file `name` in `dir`, and checks it against its file `sums`.
    fn fetch(&self, release: &str, name: &str, sums: &str, dir: &Path) -> Result<()> {
        let (url, sums_url) = (format!("{release}/{name}"), format!("{release}/{sums}"));
        let sums = self.agent.get(&sums_url).call().and_then(|mut reply| reply.body_mut().read_to_string());
        let sums = sums.with_context(|| format!("cannot download {sums_url}"))?;
        let expected = checksum_of(name, &sums).with_context(|| format!("{sums_url} has no checksum for {name}"))?;
        let actual = self.save(&url, name, dir).with_context(|| format!("cannot download {url}"))?;
        ensure!(
            actual.eq_ignore_ascii_case(expected),
            "{url} has the SHA-256 checksum {actual}, not the published {expected}: it was damaged or changed on the way"
        );
        Ok(())
    }

    /// Returns the checksum of what it saved.
    fn save(&self, url: &str, name: &str, dir: &Path) -> Result<String> {
        (self.progress)(format!("downloading {url}"));
        let body = self.agent.get(url).call()?.into_body();
        let total = body.content_length();
        let step = total.map_or(10 * MIB, |total| total.div_ceil(5).max(1));
        let (mut reader, mut file) = (body.into_reader(), File::create(dir.join(name))?);
        let (mut digest, mut buffer, mut done) = (Sha256::new(), vec![0; 1 << 16], 0);
        loop {
            let count = reader.read(&mut buffer)?;
            if count == 0 {
                return Ok(hex::encode(digest.finalize()));
            }
            digest.update(&buffer[..count]);
            file.write_all(&buffer[..count])?;
            let before = done;
            done += count as u64;
            if done / step > before / step || Some(done) == total {
                (self.progress)(match total {
                    Some(total) => format!("{name}: {}% of {} MiB", done * 100 / total, total.div_ceil(MIB)),
                    None => format!("{name}: {} MiB", done / MIB),
                });
            }
        }
    }
}

/// Reads `sha256sum`'s format, or a checksum alone.
fn checksum_of<'a>(name: &str, sums: &'a str) -> Option<&'a str> {
    sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next().filter(|sum| sum.len() == 64)?;
        words.next().is_none_or(|file| file.trim_start_matches('*') == name).then_some(sum)
    })
}

/// The archive's own paths are never written to.
fn unpack_etcd(archive: &Path, target: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(File::open(archive)?));
    for entry in archive.entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(ETCD) {
            io::copy(&mut entry, &mut File::create(target)?)?;
            return Ok(());
        }
    }
    bail!("it holds no file named {ETCD}")
}
