//! Child processes, and what Linux knows of their cost.

use std::process::{Child, Command};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use nix::time::clock_getcpuclockid;
use nix::unistd::{Pid, SysconfVar, sysconf};
use tokio::time::sleep;

/// A child that is killed when dropped.
pub struct Process(pub Child);

#[derive(Clone, Copy, Default)]
pub struct CpuTime {
    /// User and system time of all threads, from the scheduler's own clock.
    pub total: Duration,
    /// The kernel's estimate of the user part, in whole ticks.
    pub user: Duration,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let child = command.spawn();
        child
            .map(Self)
            .with_context(|| format!("cannot run {}", command.get_program().display()))
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id().cast_signed())
    }

    /// Runs `work`, and gives the CPU time that the process used meanwhile.
    pub async fn meter<T>(&self, work: impl Future<Output = Result<T>>) -> Result<(T, CpuTime)> {
        let before = self.cpu_time()?;
        let output = work.await?;
        // What the server does after its last write belongs to the work too.
        self.settle().await?;
        let after = self.cpu_time()?;
        Ok((
            output,
            CpuTime {
                total: after.total - before.total,
                user: after.user - before.user,
            },
        ))
    }

    fn cpu_time(&self) -> Result<CpuTime> {
        const UTIME: usize = 14;
        let stat = self.read("stat")?;
        let ticks: f64 = stat_field(&stat, UTIME).context("no utime")?.parse()?;
        let per_second = sysconf(SysconfVar::CLK_TCK)?.context("no clock tick")?;
        Ok(CpuTime {
            total: clock_getcpuclockid(self.pid())?.now()?.into(),
            user: Duration::from_secs_f64(ticks / per_second as f64),
        })
    }

    /// Resident anonymous memory plus page tables, in bytes.
    pub fn memory(&self) -> Result<f64> {
        let status = self.read("status")?;
        let kib = |name: &str| -> Result<f64> {
            let line = status.lines().find_map(|line| line.strip_prefix(name));
            Ok(line
                .context("the server is gone")?
                .trim_end_matches("kB")
                .trim()
                .parse()?)
        };
        Ok((kib("RssAnon:")? + kib("VmPTE:")?) * 1024.0)
    }

    /// Waits until no thread can run. Loopback delivers during the write, so by then the server
    /// has dealt with all that was sent.
    pub async fn settle(&self) -> io::Result<()> {
        let mut quiet_looks = 0;
        while quiet_looks < 2 {
            sleep(Duration::from_millis(1)).await;
            quiet_looks = if self.is_running()? {
                0
            } else {
                quiet_looks + 1
            };
        }
        Ok(())
    }

    fn is_running(&self) -> io::Result<bool> {
        const STATE: usize = 3;
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid()))?;
        // A thread may end between the listing and the read.
        let mut stats =
            threads.filter_map(|dir| fs::read_to_string(dir.ok()?.path().join("stat")).ok());
        Ok(stats.any(|stat| matches!(stat_field(&stat, STATE), Some("R" | "D"))))
    }

    fn read(&self, file: &str) -> io::Result<String> {
        fs::read_to_string(format!("/proc/{}/{file}", self.pid()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A field after the program's name, numbered as in proc_pid_stat(5).
fn stat_field(stat: &str, number: usize) -> Option<&str> {
    stat.rsplit_once(") ")?.1.split(' ').nth(number - 3)
}
