//! Plays a script against a whole server, and panics if an invariant breaks:
//!
//! - answers come in order, at most one a request, and one for each on an undisturbed connection;
//! - bodies arrive intact in both directions, and one that failed never looks complete;
//! - each wait ends once, with its first value or for a true reason, and a close is told once;
//! - each done hook runs once, and agrees with what the client received;
//! - every value that a handler held is dropped, and all counters return to zero.
//!
//! The fuzz target `whole_server` runs this too.

mod plan;
mod program;
mod visitor;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use bide_http::testing::Host;
use bide_http::{Server, handler};

use self::plan::{Plan, Script};
use self::program::{Job, Lobby, ON_PURPOSE};
use self::visitor::Visitor;

/// Short enough for a script's clock moves to reach, and longer than all its small ones together.
const TIMEOUT: Duration = Duration::from_secs(1000);
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_PRESENT: usize = 6;

pub(crate) fn play(script: &[u8]) {
    let script = &mut Script(script);
    let mut world = World::new(script.pick(&[1000, 1000, 3]));
    let drains = script.one_in(4);
    while !script.0.is_empty() {
        world.step(script);
        world.check_events();
    }
    if drains {
        world.drain();
        world.host.advance(Duration::from_secs(1));
        assert!(world.host.is_drained(), "a drain ends");
    } else {
        world.let_all_finish();
    }
    world.check();
}

struct World {
    host: Host,
    lobby: Rc<Lobby>,
    jobs: Rc<RefCell<Vec<Rc<Job>>>>,
    visitors: Vec<Visitor>,
}

impl World {
    fn new(max_waiters: usize) -> Self {
        let jobs = Rc::<RefCell<Vec<Rc<Job>>>>::default();
        let known = jobs.clone();
        let settings = Server::new()
            .max_waiters(max_waiters)
            .head_timeout(TIMEOUT)
            .idle_timeout(TIMEOUT * 2)
            .stall_timeout(TIMEOUT)
            .drain_timeout(DRAIN_TIMEOUT);
        let app = handler(move |req| {
            let id: usize = req.path()[1..].parse().unwrap();
            known.borrow()[id].clone().handle(req)
        });
        Self {
            host: Host::with_settings(settings, app),
            lobby: Rc::default(),
            jobs,
            visitors: Vec::new(),
        }
    }

    /// A resume or a response takes effect only in the next step, where it races what that does.
    fn step(&mut self, script: &mut Script<'_>) {
        match script.below(256) {
            0..160 => self.visit(script),
            160..195 => self.host.advance(script.time()),
            195..225 => {
                let mut waits = self.lobby.waits.borrow_mut();
                let Some(at) = pick_index(script, waits.len()) else {
                    return;
                };
                match script.below(8) {
                    0 => drop(waits.remove(at)),
                    value => waits[at].resume(value),
                }
            }
            225..253 => {
                let mut holds = self.lobby.holds.borrow_mut();
                let Some(at) = pick_index(script, holds.len()) else {
                    return;
                };
                match script.below(8) {
                    0 => drop(holds.remove(at)),
                    1 | 2 => holds[at].responder.set_deadline(script.time()),
                    _ => holds.remove(at).respond(),
                }
            }
            253 | 254 if script.one_in(2) => {
                self.lobby.disturbed.set(true);
                self.host.advance(TIMEOUT);
            }
            255 if script.one_in(2) => self.drain(),
            _ => self.host.run(),
        }
    }

    fn visit(&mut self, script: &mut Script<'_>) {
        let present = || (0..self.visitors.len()).filter(|&at| self.visitors[at].is_there());
        // Those that have half-closed, or have been closed on, still read, send and reset.
        let chosen = match script.one_in(8) {
            true => pick_index(script, self.visitors.len()),
            false => present().nth(script.below((present().count() + 1).min(MAX_PRESENT))),
        };
        let at = chosen.unwrap_or_else(|| {
            self.visitors.push(Visitor::new(self.host.connect()));
            self.visitors.len() - 1
        });
        let visitor = &mut self.visitors[at];
        let amount = script.pick(&[usize::MAX, usize::MAX, usize::MAX, 0, 1, 30, 90, 70_000]);
        match script.below(32) {
            0..16 => {
                let job = Rc::new(Job {
                    id: self.jobs.borrow().len(),
                    plan: Plan::read(script),
                    lobby: self.lobby.clone(),
                    client_left: visitor.left.clone(),
                    seen: Default::default(),
                });
                self.jobs.borrow_mut().push(job.clone());
                visitor.queue(job);
                visitor.send(amount);
            }
            16..21 => visitor.send(amount),
            21..25 => visitor.read(amount.min(5000)),
            25..29 => visitor
                .client
                .set_window(script.pick(&[1 << 20, 0, 100, 5000])),
            29 | 30 => visitor.half_close(amount),
            _ => visitor.reset(),
        }
    }

    fn drain(&self) {
        self.lobby.disturbed.set(true);
        self.host.drain();
    }

    /// Gives every request what it needs, and then lets the timeouts close the connections.
    fn let_all_finish(&mut self) {
        for visitor in &mut self.visitors {
            visitor.client.set_window(usize::MAX);
            visitor.send(usize::MAX);
        }
        for _ in 0..10_000 {
            if self.host.counters().waiting == 0 {
                break;
            }
            self.lobby
                .waits
                .take()
                .iter()
                .for_each(|ticket| ticket.resume(0));
            self.lobby
                .holds
                .take()
                .into_iter()
                .for_each(|held| held.respond());
            self.host.advance(Duration::from_millis(70));
        }
        assert_eq!(self.host.counters().waiting, 0, "every wait can be ended");
        self.host.advance(TIMEOUT * 3);
    }

    fn check_events(&self) {
        for event in self.host.events() {
            let unplanned = event.contains("panicked") && !event.ends_with(ON_PURPOSE);
            assert!(!unplanned && !event.starts_with("task-failed"), "{event}");
        }
    }

    fn check(self) {
        self.check_events();
        let jobs = self.jobs.take();
        let handled = jobs.iter().filter(|job| job.seen.handled.get()).count();
        let end = self.host.counters();
        assert_eq!(
            (end.connections, end.waiting, end.stack_bytes),
            (0, 0, 0),
            "counters return to zero"
        );
        assert_eq!(end.requests, handled as u64);
        self.visitors.into_iter().for_each(Visitor::check);
        self.lobby.holds.take();
        for job in &jobs {
            assert_eq!(
                Rc::strong_count(job),
                1,
                "every value is dropped: {:?}",
                job.plan
            );
        }
    }
}

fn pick_index(script: &mut Script<'_>, length: usize) -> Option<usize> {
    (length > 0).then(|| script.below(length))
}
