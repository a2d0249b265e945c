//! What the loops of one server share, which is little: the count of their connections, and a way
//! to pass a new one to the loop that has the fewest.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{io, mem};

use bide_rt::embed::LoopWaker;

use super::acceptor::Accepted;
use super::watchdog::{self, Heartbeat};
use crate::ServerHandle;
use crate::config::Config;
use crate::event::Observer;

pub(crate) struct Team {
    pub(super) config: Config,
    pub(crate) observer: Observer,
    pub(super) handle: ServerHandle,
    pub(super) connection_cap: usize,
    members: Box<[Member]>,
}

#[repr(align(128))]
struct Member {
    /// The connections that it has, and those on their way to it.
    load: AtomicUsize,
    /// `None` once it takes no more.
    mailbox: Mutex<Option<Vec<Accepted>>>,
    has_mail: AtomicBool,
    waker: OnceLock<LoopWaker>,
    heartbeat: Heartbeat,
}

/// One loop's place in the team. A loop that ends, for whatever reason, drains the others.
pub(super) struct Seat<'t> {
    pub(super) team: &'t Team,
    own: &'t Member,
}

impl Team {
    pub(crate) fn new(
        size: usize,
        config: Config,
        observer: Observer,
        handle: ServerHandle,
    ) -> io::Result<Self> {
        let member = |_| Member {
            load: AtomicUsize::new(0),
            mailbox: Mutex::new(Some(Vec::new())),
            has_mail: AtomicBool::new(false),
            waker: OnceLock::new(),
            heartbeat: Heartbeat::default(),
        };
        let members = (0..size).map(member).collect();
        Ok(Self {
            connection_cap: config.connection_cap()?,
            config,
            observer,
            handle,
            members,
        })
    }

    pub(super) fn seats(&self) -> impl Iterator<Item = Seat<'_>> {
        self.members.iter().map(|own| Seat { team: self, own })
    }

    /// Runs `loops` under the watchdog's eye.
    pub(crate) fn watched<T>(&self, loops: impl FnOnce() -> T) -> io::Result<T> {
        let heartbeats = self
            .members
            .iter()
            .map(|member| &member.heartbeat)
            .collect();
        watchdog::watch(
            heartbeats,
            self.config.loop_stall_warning,
            &self.observer,
            loops,
        )
    }

    pub(super) fn is_full(&self) -> bool {
        self.members
            .iter()
            .map(|member| member.load.load(Relaxed))
            .sum::<usize>()
            >= self.connection_cap
    }
}

impl Member {
    fn mailbox(&self) -> MutexGuard<'_, Option<Vec<Accepted>>> {
        self.mailbox.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Seat<'_> {
    pub(super) fn heartbeat(&self) -> &Heartbeat {
        &self.own.heartbeat
    }

    pub(super) fn wake_by(&self, waker: LoopWaker) {
        self.own.waker.get_or_init(|| waker);
    }

    /// Gives a new connection to a loop that has fewer, or hands it back for this one to keep.
    pub(super) fn assign(&self, accepted: Accepted) -> Option<Accepted> {
        let load = |member: &&Member| member.load.load(Relaxed);
        if let Some(least) = self.team.members.iter().min_by_key(load)
            && load(&least) < load(&self.own)
            && let Some(mailbox) = &mut *least.mailbox()
        {
            least.load.fetch_add(1, Relaxed);
            mailbox.push(accepted);
            least.has_mail.store(true, SeqCst);
            // A loop that has not started yet looks in its mailbox when it does.
            least.waker.get().inspect(|waker| waker.wake());
            return None;
        }
        self.own.load.fetch_add(1, Relaxed);
        Some(accepted)
    }

    /// Notes that some of this loop's connections have closed.
    pub(super) fn release(&self, connections: usize) {
        self.own.load.fetch_sub(connections, Relaxed);
    }

    pub(super) fn take_mail(&self) -> Vec<Accepted> {
        if !self.own.has_mail.load(SeqCst) {
            return Vec::new();
        }
        let mut mailbox = self.own.mailbox();
        self.own.has_mail.store(false, SeqCst);
        mailbox.as_mut().map(mem::take).unwrap_or_default()
    }

    pub(super) fn take_last_mail(&self) -> Vec<Accepted> {
        self.own.mailbox().take().unwrap_or_default()
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.take_last_mail();
        self.team.handle.drain();
    }
}
