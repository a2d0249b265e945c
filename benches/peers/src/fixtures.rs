//! The files that the servers serve, their certificate, and the JSON that they parse.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use rustls::client::Resumption;
use rustls::crypto::aws_lc_rs;
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const GIB: usize = 1 << 30;
pub const TREE_FILES: usize = 10_000;
/// The lengths that `/bytes/{len}` has on the peers.
pub const TEXTS: [usize; 3] = [10 * KIB, 100 * KIB, MIB];
/// When every file was last modified.
pub const MODIFIED: &str = "Tue, 14 Nov 2023 22:13:20 GMT";
const MODIFIED_UNIX: Duration = Duration::from_secs(1_700_000_000);

pub struct Fixtures {
    pub folder: PathBuf,
}

impl Fixtures {
    /// Writes the files that an earlier run has not.
    pub fn create(folder: PathBuf) -> io::Result<Self> {
        let fixtures = Self { folder };
        let files = [KIB, 100 * KIB, 10 * MIB].map(|len| (file(len), len));
        let texts = TEXTS.map(|len| (format!("bytes/{len}"), len));
        let tree = (0..TREE_FILES).map(|n| (leaf(n), KIB));
        for (name, len) in files.into_iter().chain(texts).chain(tree) {
            let present = fs::metadata(fixtures.root().join(&name));
            if !present.is_ok_and(|file| file.len() == len as u64) {
                fixtures.write(&name, &json(len / 32).as_bytes()[..len])?;
            }
        }
        Ok(fixtures)
    }

    pub fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().expect("it is under the root"))?;
        let mut file = File::create(path)?;
        file.write_all(content)?;
        file.set_modified(UNIX_EPOCH + MODIFIED_UNIX)
    }

    /// Writes a new P-256 certificate, and gives a client that trusts it and resumes no session.
    pub fn certify(&self) -> Result<TlsConnector> {
        let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
        fs::write(self.certificate(), made.cert.pem())?;
        fs::write(self.key(), made.signing_key.serialize_pem())?;

        let mut roots = RootCertStore::empty();
        roots.add(made.cert.der().clone())?;
        let mut config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.resumption = Resumption::disabled();
        Ok(Arc::new(config).into())
    }

    pub fn root(&self) -> PathBuf {
        self.folder.join("root")
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.join("certificate.pem")
    }

    pub fn key(&self) -> PathBuf {
        self.folder.join("key.pem")
    }
}

pub fn file(len: usize) -> String {
    format!("{}.txt", label(len))
}

pub fn leaf(n: usize) -> String {
    format!("tree/{:02}/{:02}.txt", n / 100, n % 100)
}

pub fn label(len: usize) -> String {
    match len {
        GIB.. => format!("{}GiB", len / GIB),
        MIB.. => format!("{}MiB", len / MIB),
        KIB.. => format!("{}KiB", len / KIB),
        _ => format!("{len}B"),
    }
}

/// An array of objects, written as serde_json writes it, so that it comes back unchanged.
pub fn json(objects: usize) -> String {
    let object = |n: usize| {
        let id = n * 7919 % 1_000_003;
        let (team, zone) = (id % 97, id % 13);
        format!(r#"{{"id":{id},"name":"Account \"{n}\"","tags":["team-{team}","zone-{zone}"]}}"#)
    };
    format!(
        "[{}]",
        (0..objects).map(object).collect::<Vec<_>>().join(",")
    )
}
