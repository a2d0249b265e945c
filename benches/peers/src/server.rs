//! The servers, and how each is started.

use std::ffi::OsString;
use std::fmt;
use std::fs;
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;

use crate::fixtures::Fixtures;
use crate::row::{Setup, Traffic};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Server {
    Bide,
    Floor,
    Hyper,
    Axum,
    Actix,
    Xitca,
    May,
    Nginx,
}

impl Server {
    /// Its name on the command line, and that of its binary.
    pub fn key(self) -> String {
        let value = self.to_possible_value().expect("no variant is skipped");
        value.get_name().into()
    }

    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Bide | Self::Floor)
    }

    pub fn arguments(
        self,
        setup: Setup,
        traffic: Option<&Traffic>,
        fixtures: &Fixtures,
        port: u16,
    ) -> Result<Vec<OsString>> {
        let mut args: Vec<OsString> = Vec::new();
        if self == Self::Nginx {
            let config = write_nginx_config(setup, &fixtures.folder, port)?;
            return Ok(vec![
                "-p".into(),
                (&fixtures.folder).into(),
                "-c".into(),
                config,
            ]);
        }
        if setup.files {
            args.extend(["--root".into(), fixtures.root().into()]);
        }
        if setup.tls {
            args.extend([
                "--tls".into(),
                fixtures.certificate().into(),
                fixtures.key().into(),
            ]);
        }
        args.extend(setup.layers.then(|| "--layers".into()));
        args.extend(setup.gzip.then(|| "--gzip".into()));
        if let Some(traffic) = traffic.filter(|_| self != Self::Bide) {
            args.extend((traffic.depth > 1).then(|| "--pipelined".into()));
            let request_len = traffic.calls[0].bytes().len();
            args.extend(["--request-len".into(), request_len.to_string().into()]);
        }
        Ok(args)
    }
}

fn write_nginx_config(setup: Setup, folder: &Path, port: u16) -> Result<OsString> {
    let config = format!(
        include_str!("nginx.conf"),
        port = port,
        ssl = if setup.tls { " ssl" } else { "" },
        gzip = if setup.gzip { "on" } else { "off" },
    );
    let path = folder.join("nginx.conf");
    fs::write(&path, config)?;
    Ok(path.into())
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bide => "Bide",
            Self::Floor => "the floor",
            Self::Hyper => "hyper",
            Self::Axum => "axum",
            Self::Actix => "actix-web",
            Self::Xitca => "xitca-web",
            Self::May => "may_minihttp",
            Self::Nginx => "nginx",
        })
    }
}
