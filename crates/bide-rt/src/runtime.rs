//! The embedder's handle, and the order of a turn.

use std::cell::{Cell, RefCell};
use std::net::IpAddr;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io, thread};

use mio::Registry;
use mio::event::Event;

use crate::ResolveError;
use crate::clock::tick_from;
use crate::embed::{Entered, LoopWaker, Notice, Owner, Settings, StartError, Stats, TaskId};
use crate::poller::{Poller, RUNTIME_BIT, WAKE_UP};
use crate::scheduler::{Ended, Scheduler};
use crate::spawn::adopt_orphans;
use crate::stack::Stacks;
use crate::sweeper::Sweeper;
use crate::table::Key;
use crate::task::{Role, Task};
use crate::wheel::Wheel;

/// How often a dropped runtime runs each task before it gives up on those that keep waiting.
const LAST_RUNS_PER_TASK: usize = 16;

/// One thread's tasks, timers and poller. Clones are cheap and share it; a thread may have several.
///
/// Times are *ticks*: milliseconds since the runtime was made.
///
/// Dropping the last clone [ends all waits](Self::end_waits) and lets the tasks finish. One that
/// will not is leaked with its stack, never unwound.
#[derive(Clone)]
pub struct Runtime(Rc<Inner>);

struct Inner {
    scheduler: Rc<Scheduler>,
    poller: RefCell<Poller>,
    alarms: RefCell<Wheel<u64>>,
    sweeper: Sweeper,
}

/// Names an alarm from [`Runtime::set_alarm`]. It never comes to name a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alarm(Key);

/// The loop.
impl Runtime {
    /// Makes a runtime that passes what should be logged to `notices`.
    ///
    /// # Errors
    /// If a setting is out of range, or the system refuses a descriptor.
    pub fn new(settings: Settings, notices: impl Fn(Notice<'_>) + 'static) -> io::Result<Self> {
        if settings.resolver_threads == 0 || settings.blocking_threads == 0 {
            let message = "resolver_threads and blocking_threads must be at least 1";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let poller = Poller::new()?;
        let scheduler =
            Scheduler::new(&settings, poller.registry().try_clone()?, Box::new(notices))?;
        Ok(Self(Rc::new(Inner {
            scheduler: Rc::new(scheduler),
            poller: RefCell::new(poller),
            alarms: RefCell::new(Wheel::new()),
            sweeper: Sweeper::default(),
        })))
    }

    /// Makes this the thread's current runtime, for code outside its tasks.
    pub fn enter(&self) -> Entered {
        self.0.scheduler.enter()
    }

    /// Where the embedder registers its sources, under tokens whose top bit is clear.
    #[must_use]
    pub fn registry(&self) -> &Registry {
        &self.0.scheduler.registry
    }

    /// A handle that ends a blocked [`poll`](Self::poll) from any thread.
    #[must_use]
    pub fn waker(&self) -> LoopWaker {
        LoopWaker(self.0.scheduler.inbox.clone())
    }

    /// Blocks until there is I/O, a wake-up or a timer, or for `at_most`. It does not block while
    /// tasks are ready, nor for a timer when simulated, and it may return with nothing to do.
    ///
    /// It then refreshes [`now`](Self::now), passes the embedder's events to `io`, takes in what
    /// other threads have sent, and fires timers. It runs no task.
    ///
    /// # Errors
    /// If the system's poll fails. A signal is no failure.
    ///
    /// # Panics
    /// If `io` polls again.
    pub fn poll(&self, at_most: Option<Duration>, mut io: impl FnMut(&Event)) -> io::Result<()> {
        let scheduler = &self.0.scheduler;
        scheduler.polls.update(|polls| polls + 1);
        adopt_orphans(scheduler);
        let at_most = if self.has_ready() {
            Some(Duration::ZERO)
        } else {
            at_most
        };

        let mut poller = self.0.poller.borrow_mut();
        let events = poller.wait(&scheduler.clock, self.next_wake_up(), at_most)?;
        scheduler.clock.refresh();
        for event in events {
            match event.token() {
                WAKE_UP => scheduler.inbox.acknowledge(),
                token if token.0 & RUNTIME_BIT == 0 => io(event),
                _ => scheduler.sources.wake(event),
            }
        }
        drop(poller);

        scheduler.read_inbox();
        self.catch_up();
        Ok(())
    }

    fn next_wake_up(&self) -> Option<u64> {
        let next_sweep = self.0.sweeper.plan(&self.0.scheduler);
        if self.0.scheduler.clock.is_simulated() {
            return self.next_timer().filter(|&tick| tick <= self.now());
        }
        self.next_timer().into_iter().chain(next_sweep).min()
    }

    /// Does what has come due by `now()`.
    fn catch_up(&self) {
        let (scheduler, now) = (&self.0.scheduler, self.now());
        scheduler.fire_timers(now);
        self.0.alarms.borrow_mut().advance(now);
        self.0.sweeper.step(scheduler);
    }

    /// Runs the tasks that are ready at the call, up to a budget, and says whether there were any.
    ///
    /// # Panics
    /// If one of this runtime's tasks calls it.
    pub fn run_ready(&self) -> bool {
        self.0.scheduler.run_ready()
    }

    /// Whether [`run_ready`](Self::run_ready) has work.
    #[must_use]
    pub fn has_ready(&self) -> bool {
        self.0.scheduler.has_ready()
    }

    /// Runs `f` as a task and turns the loop until it ends, for tests and benchmarks. A simulated
    /// clock jumps to the next timer whenever there is nothing else to do.
    ///
    /// # Panics
    /// If `f` does, or if it cannot start.
    pub fn block_on<T: 'static>(&self, f: impl FnOnce() -> T + 'static) -> T {
        let result = Rc::new(Cell::new(None));
        let slot = result.clone();
        let task = move || slot.set(Some(panic::catch_unwind(AssertUnwindSafe(f))));
        self.launch(|scheduler| scheduler.admit(Role::Helper(None), |stacks| stacks.private(task)))
            .expect("the task starts");
        loop {
            if let Some(result) = result.take() {
                return result.unwrap_or_else(|payload| panic::resume_unwind(payload));
            }
            let clock = &self.0.scheduler.clock;
            let can_jump = clock.is_simulated() && !self.has_ready() && self.blocking_jobs() == 0;
            if can_jump && let Some(tick) = self.0.scheduler.timers.borrow().next() {
                clock.advance(clock.until(tick));
                clock.refresh();
            }
            self.poll(None, |_| {}).expect("the poll succeeds");
            self.run_ready();
        }
    }
}

/// Time.
impl Runtime {
    /// The tick at the last [`poll`](Self::poll) or [`advance`](Self::advance).
    #[inline]
    #[must_use]
    pub fn now(&self) -> u64 {
        self.0.scheduler.clock.tick()
    }

    /// The first tick that is at least `delay` from a fresh reading of the clock. It saturates.
    #[must_use]
    pub fn after(&self, delay: Duration) -> u64 {
        tick_from(self.0.scheduler.clock.nanos_after(delay))
    }

    /// Moves a simulated clock, and fires the timers that it passes. It runs no task.
    pub fn advance(&self, by: Duration) {
        self.0.sweeper.plan(&self.0.scheduler);
        self.0.scheduler.clock.advance(by);
        self.0.scheduler.clock.refresh();
        self.catch_up();
    }

    /// A tick no later than the earliest timer or alarm, and later than [`now`](Self::now) unless
    /// one is due. Advancing to it again and again steps through the timers in order.
    #[must_use]
    pub fn next_timer(&self) -> Option<u64> {
        let timer = self.0.scheduler.timers.borrow().next();
        timer.into_iter().chain(self.0.alarms.borrow().next()).min()
    }

    /// Has [`pop_alarm`](Self::pop_alarm) give `token` from the tick `at`.
    pub fn set_alarm(&self, at: u64, token: u64) -> Alarm {
        Alarm(self.0.alarms.borrow_mut().insert(at, token))
    }

    /// Withdraws an alarm, even one that is due. It does nothing once the alarm has been popped.
    pub fn cancel_alarm(&self, alarm: Alarm) {
        self.0.alarms.borrow_mut().cancel(alarm.0);
    }

    /// The token of the next alarm that is due. [`poll`](Self::poll) does not block while there is one.
    #[must_use]
    pub fn pop_alarm(&self) -> Option<u64> {
        self.0.alarms.borrow_mut().pop_due()
    }
}

/// Tasks.
impl Runtime {
    /// Runs `f` on a private stack until it first parks or ends. A panic out of `f` becomes
    /// [`Notice::TaskPanicked`].
    ///
    /// # Errors
    /// Drops `f` if there is no room for the task.
    ///
    /// # Panics
    /// If one of this runtime's tasks calls it.
    pub fn start(
        &self,
        owner: Rc<dyn Owner>,
        f: impl FnOnce() + 'static,
    ) -> Result<TaskId, StartError> {
        self.launch(|scheduler| scheduler.admit(Role::Request(owner), |stacks| stacks.private(f)))
    }

    /// Like [`start`](Self::start), even at the cap on waiters. It is for work that finishes what
    /// has been admitted already, and whose amount the embedder bounds.
    ///
    /// # Errors
    /// Drops `f` if no stack can be had.
    ///
    /// # Panics
    /// If one of this runtime's tasks calls it.
    pub fn start_past_cap(
        &self,
        owner: Rc<dyn Owner>,
        f: impl FnOnce() + 'static,
    ) -> Result<TaskId, StartError> {
        self.launch(|scheduler| {
            Ok(scheduler.insert(Role::Request(owner), scheduler.stacks.reserved(f)?))
        })
    }

    /// Like [`start`](Self::start), on a stack that all packed tasks share. A parked task keeps
    /// only a copy of its live frames.
    ///
    /// # Safety
    /// While the task is in a wait, other tasks' frames are at its stack's addresses. So nothing
    /// outside the task may use a pointer or reference to one of its locals during a wait: no
    /// scoped thread that borrows one, no pinned local linked into a shared list, no scoped
    /// thread-local. The task's own references to its locals stay valid.
    ///
    /// # Errors
    /// Drops `f` if there is no room for the task.
    ///
    /// # Panics
    /// If one of this runtime's tasks calls it.
    #[allow(unsafe_code)]
    pub unsafe fn start_packed(
        &self,
        owner: Rc<dyn Owner>,
        f: impl FnOnce() + 'static,
    ) -> Result<TaskId, StartError> {
        // SAFETY: `launch` resumes the fiber next, and the caller answers for pointers into it.
        let fiber = |stacks: &Stacks| unsafe { stacks.packed(f) };
        self.launch(|scheduler| scheduler.admit(Role::Request(owner), fiber))
    }

    fn launch(
        &self,
        admit: impl FnOnce(&Rc<Scheduler>) -> Result<Rc<Task>, StartError>,
    ) -> Result<TaskId, StartError> {
        let scheduler = &self.0.scheduler;
        scheduler.stacks.assert_idle();
        let _entered = scheduler.enter();
        let task = admit(scheduler)?;
        scheduler.run(&task);
        Ok(task.id)
    }

    /// Says that the task's owner has a close notice. If the task is in a wait that accepts one,
    /// this takes the notice and ends the wait. It does nothing to a task that has ended.
    pub fn interrupt(&self, task: TaskId) {
        if let Some(task) = self.0.scheduler.task(task) {
            task.interrupt();
        }
    }

    /// Turns [`is_draining`](crate::is_draining) true, and wakes those who wait for that.
    pub fn begin_drain(&self) {
        self.0.scheduler.draining.set(true);
        self.0.scheduler.drain_watchers.wake();
    }

    /// Fails every pending and future wait of background tasks with
    /// [`Drained`](crate::WaitError::Drained).
    pub fn end_background(&self) {
        self.0.scheduler.end_waits(Ended::Background);
    }

    /// Fails every pending and future wait with [`Drained`](crate::WaitError::Drained).
    pub fn end_waits(&self) {
        self.0.scheduler.end_waits(Ended::Everybody);
    }

    /// How many tasks are alive.
    #[must_use]
    pub fn tasks(&self) -> usize {
        self.0.scheduler.task_count()
    }

    /// How many of those came from [`spawn`](crate::spawn).
    #[must_use]
    pub fn background_tasks(&self) -> usize {
        self.0.scheduler.background_count()
    }

    /// Has [`waiters`](crate::waiters) add what `list` gives: the embedder's waiters that have no
    /// task. Only the first call counts.
    pub fn list_other_waiters(&self, list: impl Fn() -> Vec<crate::Waiter> + 'static) {
        self.0
            .scheduler
            .other_waiters
            .get_or_init(|| Box::new(list));
    }

    /// Says that the embedder has freed much memory. The next sweep gives it back to the kernel.
    pub fn trim_heap_soon(&self) {
        self.0.sweeper.request_trim();
    }

    /// The counters, in constant time.
    #[must_use]
    pub fn stats(&self) -> Stats {
        let stacks = &self.0.scheduler.stacks;
        Stats {
            waiters: self.tasks() - usize::from(stacks.is_running()),
            stack_bytes: stacks.held_bytes(),
            deepest_stack: stacks.deepest(),
        }
    }

    /// How many [`blocking`](crate::blocking) jobs are queued, running or undelivered, and still
    /// waited for.
    #[must_use]
    pub fn blocking_jobs(&self) -> usize {
        self.0.scheduler.blocking.len()
    }

    /// The hosts of a simulated runtime's unanswered lookups, oldest first. One whose wait has ended
    /// stays listed, and answering it is a late resume.
    #[must_use]
    pub fn pending_lookups(&self) -> Vec<String> {
        self.0.scheduler.resolver.pending()
    }

    /// Answers the oldest pending lookup of `host`, and says whether there was one.
    pub fn answer_lookup(&self, host: &str, answer: Result<Vec<IpAddr>, ResolveError>) -> bool {
        self.0
            .scheduler
            .resolver
            .answer(&self.0.scheduler, host, answer)
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.scheduler.end_waits(Ended::Everybody);
        // A task that panicked now would abort the process.
        if !thread::panicking() {
            self.scheduler
                .run_up_to(self.scheduler.task_count() * LAST_RUNS_PER_TASK);
        }
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime")
            .field("now", &self.now())
            .field("tasks", &self.tasks())
            .finish_non_exhaustive()
    }
}
