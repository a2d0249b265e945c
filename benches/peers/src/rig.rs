//! The test bed: builds the servers, and starts a fresh one on its own core for each run.

use std::cell::Cell;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::Pid;
use tokio::net::TcpStream;
use tokio::runtime;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;

use crate::call::Call;
use crate::client::Endpoint;
use crate::figures::Sample;
use crate::fixtures::{Fixtures, GIB, TEXTS};
use crate::load::{self, Subject};
use crate::process::Process;
use crate::row::{Row, Setup, Traffic};
use crate::server::Server;

const WORKSPACE: &str = env!("CARGO_MANIFEST_DIR");
pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// How much longer than planned a run may take before the server counts as stuck.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Rig {
    reference: PathBuf,
    fixtures: Fixtures,
    tls: TlsConnector,
    server_core: usize,
    last_port: Cell<u16>,
}

pub fn build_peers() -> Result<()> {
    build(WORKSPACE, &[])
}

pub fn build_reference() -> Result<()> {
    build(
        REPOSITORY,
        &[
            "--package",
            "bide-tests",
            "--features",
            "tls",
            "--bin",
            "reference",
        ],
    )
}

fn build(workspace: &str, args: &[&str]) -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--release", "--target-dir", "target"])
        .args(args);
    ensure!(
        cargo.current_dir(workspace).status()?.success(),
        "the build in {workspace} failed"
    );
    Ok(())
}

impl Rig {
    /// Moves this process, and with it all load, to one core, and keeps another for the servers.
    pub fn new(reference: Option<PathBuf>) -> Result<Self> {
        let this = Pid::from_raw(0);
        let allowed = sched_getaffinity(this)?;
        let cores: Vec<_> = (0..CpuSet::count())
            .filter(|&n| allowed.is_set(n) == Ok(true))
            .collect();
        let [load_core, .., server_core] = cores[..] else {
            bail!("the comparison needs two cores");
        };
        let mut load = CpuSet::new();
        load.set(load_core)?;
        sched_setaffinity(this, &load)?;

        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most, most)?;

        let fixtures = Fixtures::create(Path::new(WORKSPACE).join("target/fixtures"))?;
        Ok(Self {
            reference: reference.unwrap_or(Path::new(REPOSITORY).join("target/release/reference")),
            tls: fixtures.certify()?,
            fixtures,
            server_core,
            last_port: Cell::new(20_000),
        })
    }

    pub fn describe(&self) -> Result<String> {
        let cpus = fs::read_to_string("/proc/cpuinfo")?;
        let model = cpus
            .lines()
            .find_map(|line| line.strip_prefix("model name\t: "));
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
        Ok(format!(
            "{}, Linux {}.",
            model.unwrap_or(std::env::consts::ARCH),
            kernel.trim()
        ))
    }

    pub fn run(&self, server: Server, row: &Row, time: Duration) -> Result<Sample> {
        let sample = block_on(PATIENCE + 4 * time, async {
            let subject = self.start(server, row.setup, row.traffic()).await?;
            load::run(&row.work, &subject, time, &self.fixtures.folder).await
        });
        sample.map_err(|error| {
            let log = fs::read_to_string(self.log()).unwrap_or_default();
            match log.lines().rfind(|line| !line.is_empty()) {
                Some(line) => anyhow!("{error:#} (its log ends: {line})"),
                None => error,
            }
        })
    }

    /// Gives the peers the text of Bide's `/bytes/{len}`: what compression costs depends on it.
    pub fn share_texts(&self) -> Result<()> {
        block_on(PATIENCE, async {
            let setup = Setup {
                files: true,
                ..Setup::default()
            };
            let bide = self.start(Server::Bide, setup, None).await?;
            let mut connection = bide.endpoint.connect().await?;
            for len in TEXTS {
                let name = format!("bytes/{len}");
                let text = connection
                    .call(&Call::get(&format!("/{name}")).mentions(""))
                    .await?;
                ensure!(text.body_len == len, "/{name} has {} B", text.body_len);
                self.fixtures.write(&name, &text.body)?;
            }
            Ok(())
        })
    }

    async fn start(
        &self,
        server: Server,
        setup: Setup,
        traffic: Option<&Traffic>,
    ) -> Result<Subject> {
        let address = self.free_address()?;
        let mut process = Process::spawn(
            Command::new("taskset")
                .args(["--cpu-list", &self.server_core.to_string()])
                .arg(self.program(server))
                .args(server.arguments(setup, traffic, &self.fixtures, address.port())?)
                .env("BIDE_HTTP_HOST", address.ip().to_string())
                .env("BIDE_HTTP_PORT", address.port().to_string())
                .env("BIDE_HTTP_MAX_BODY_BYTES", GIB.to_string())
                .stdout(Stdio::null())
                .stderr(File::create(self.log())?),
        )?;
        loop {
            sleep(Duration::from_millis(2)).await;
            if let Some(status) = process.0.try_wait()? {
                bail!("it ended with {status}");
            }
            if TcpStream::connect(address).await.is_ok() {
                let tls = setup.tls.then(|| self.tls.clone());
                return Ok(Subject {
                    process,
                    endpoint: Endpoint { address, tls },
                });
            }
        }
    }

    fn program(&self, server: Server) -> PathBuf {
        match server {
            Server::Bide => self.reference.clone(),
            Server::Nginx => "/usr/sbin/nginx".into(),
            _ => Path::new(WORKSPACE)
                .join("target/release")
                .join(server.key()),
        }
    }

    /// A new port each time, below the ephemeral range, which closed connections can use up.
    fn free_address(&self) -> Result<SocketAddr> {
        let free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok();
        let listener = (self.last_port.get() + 1..32_768).find_map(free);
        let address = listener.context("no free port")?.local_addr()?;
        self.last_port.set(address.port());
        Ok(address)
    }

    fn log(&self) -> PathBuf {
        self.fixtures.folder.join("server.log")
    }
}

/// A runtime of its own, so that no task or connection outlives the run.
fn block_on<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async { timeout(limit, work).await.context("it got stuck")? })
}
