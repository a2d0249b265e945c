//! What a runtime's tasks share: the queue, the clock, the timers and the pools.
//!
//! No `RefCell` here is borrowed while a task, a notice or a destructor of the user's runs.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::{fmt, io};

use mio::Registry;

use crate::blocking::BlockingJobs;
use crate::clock::Clock;
use crate::embed::{Notice, Settings, StartError, panic_message};
use crate::inbox::{Inbox, Message};
use crate::net::source::Sources;
use crate::poller::WAKE_UP;
use crate::ready::Watchers;
use crate::resolve::Resolver;
use crate::scope::without_waits;
use crate::stack::{Fiber, Stacks};
use crate::sync::signal::Signals;
use crate::table::Table;
use crate::task::{Role, Task, TaskId};
use crate::wheel::Wheel;
use crate::{WaitError, Waiter};

/// How many tasks run between two polls for I/O.
const TASKS_PER_TURN: usize = 1024;
/// How many waits may end at once before their task goes to the back of the queue.
const INSTANT_WAITS_PER_RUN: u32 = 64;

thread_local! {
    /// The runtimes entered on this thread. The last is the current one.
    static ENTERED: RefCell<Vec<Rc<Scheduler>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) struct Scheduler {
    pub(crate) clock: Clock,
    pub(crate) timers: RefCell<Wheel<Rc<Task>>>,
    pub(crate) stacks: Stacks,
    pub(crate) registry: Registry,
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) resolver: Resolver,
    pub(crate) blocking: BlockingJobs,
    pub(crate) draining: Cell<bool>,
    pub(crate) drain_watchers: Watchers,
    pub(crate) signals: Signals,
    pub(crate) sources: Sources,
    pub(crate) polls: Cell<u64>,
    pub(crate) other_waiters: OnceCell<Box<dyn Fn() -> Vec<Waiter>>>,
    tasks: RefCell<Table<Rc<Task>>>,
    max_tasks: usize,
    peak_tasks: Cell<usize>,
    background_tasks: Cell<usize>,
    ready: RefCell<VecDeque<Rc<Task>>>,
    instant_waits_left: Cell<u32>,
    ended: Cell<Ended>,
    notices: Box<dyn Fn(Notice<'_>)>,
}

/// Whose waits a drain has ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ended {
    Nobody,
    Background,
    Everybody,
}

impl Scheduler {
    pub(crate) fn new(
        settings: &Settings,
        registry: Registry,
        notices: Box<dyn Fn(Notice<'_>)>,
    ) -> io::Result<Self> {
        let stacks = Stacks::new(settings.stack_bytes)?;
        Ok(Self {
            clock: Clock::new(settings.simulated),
            timers: RefCell::new(Wheel::new()),
            max_tasks: settings.max_waiters.unwrap_or_else(|| stacks.affordable()),
            stacks,
            inbox: Arc::new(Inbox::new(&registry, WAKE_UP)?),
            registry,
            resolver: Resolver::new(settings),
            blocking: BlockingJobs::new(settings),
            draining: Cell::new(false),
            drain_watchers: Watchers::default(),
            signals: Signals::new(),
            sources: Sources::default(),
            polls: Cell::new(0),
            other_waiters: OnceCell::new(),
            tasks: RefCell::new(Table::new()),
            peak_tasks: Cell::new(0),
            background_tasks: Cell::new(0),
            ready: RefCell::default(),
            instant_waits_left: Cell::new(0),
            ended: Cell::new(Ended::Nobody),
            notices,
        })
    }

    pub(crate) fn current() -> Option<Rc<Self>> {
        ENTERED
            .try_with(|entered| entered.borrow().last().cloned())
            .ok()
            .flatten()
    }

    pub(crate) fn enter(self: &Rc<Self>) -> Entered {
        // This fails only while the thread exits, when there is no current runtime to be.
        let _ = ENTERED.try_with(|entered| entered.borrow_mut().push(self.clone()));
        Entered(self.clone())
    }

    pub(crate) fn is_full(&self) -> bool {
        self.task_count() >= self.max_tasks
    }

    /// Makes a task, which the caller then runs or queues.
    pub(crate) fn admit(
        self: &Rc<Self>,
        role: Role,
        fiber: impl FnOnce(&Stacks) -> Result<Fiber, StartError>,
    ) -> Result<Rc<Task>, StartError> {
        if self.is_full() {
            return Err(StartError::TooManyWaiters);
        }
        Ok(self.insert(role, fiber(&self.stacks)?))
    }

    pub(crate) fn insert(self: &Rc<Self>, role: Role, fiber: Fiber) -> Rc<Task> {
        let mut tasks = self.tasks.borrow_mut();
        let task = Rc::new(Task::new(
            self.clone(),
            TaskId(tasks.next_key()),
            role,
            fiber,
        ));
        tasks.insert(task.clone());
        self.peak_tasks.update(|peak| peak.max(tasks.len()));
        self.background_tasks
            .update(|count| count + usize::from(task.is_background()));
        if self.has_ended(&task) {
            task.doom(WaitError::Drained);
        }
        task
    }

    pub(crate) fn enqueue(&self, task: Rc<Task>) {
        self.ready.borrow_mut().push_back(task);
    }

    pub(crate) fn has_ready(&self) -> bool {
        !self.ready.borrow().is_empty()
    }

    pub(crate) fn run_ready(self: &Rc<Self>) -> bool {
        let count = self.ready.borrow().len().min(TASKS_PER_TURN);
        if count > 0 {
            self.run_up_to(count);
        }
        count > 0
    }

    pub(crate) fn run_up_to(self: &Rc<Self>, count: usize) {
        self.stacks.assert_idle();
        let _entered = self.enter();
        for _ in 0..count {
            let Some(task) = self.ready.borrow_mut().pop_front() else {
                break;
            };
            self.run(&task);
        }
        let mut ready = self.ready.borrow_mut();
        if ready.len() < ready.capacity() / 8 {
            let kept = TASKS_PER_TURN.max(2 * ready.len());
            ready.shrink_to(kept);
        }
    }

    pub(crate) fn run(&self, task: &Rc<Task>) {
        self.instant_waits_left.set(INSTANT_WAITS_PER_RUN);
        let Some(result) = task.resume() else { return };
        self.tasks.borrow_mut().remove(task.id.0.index);
        self.background_tasks
            .update(|count| count - usize::from(task.is_background()));
        if let Err(payload) = result {
            self.notify(Notice::TaskPanicked(panic_message(&*payload)));
        }
    }

    /// Whether the running task may go on after a wait that did not park.
    pub(crate) fn spend_instant_wait(&self) -> bool {
        self.instant_waits_left
            .update(|left| left.saturating_sub(1));
        self.instant_waits_left.get() > 0
    }

    pub(crate) fn read_inbox(&self) {
        self.inbox.take().for_each(|message| self.receive(message));
    }

    /// Sends `message` to the loop that reads `inbox`. On that loop itself, it needs no wake-up.
    pub(crate) fn deliver(inbox: &Arc<Inbox>, message: Message) {
        match Self::current().filter(|current| Arc::ptr_eq(&current.inbox, inbox)) {
            Some(current) => current.receive(message),
            None => inbox.send(message),
        }
    }

    fn receive(&self, message: Message) {
        match message {
            Message::Settled(id) => self.task(id).iter().for_each(Task::check_gate),
            Message::Signalled(key) => self.signals.wake(key),
            Message::LateResume(subject) => self.notify(Notice::LateResume(subject)),
        }
    }

    pub(crate) fn fire_timers(&self, now: u64) {
        self.timers.borrow_mut().advance(now);
        let pop = || self.timers.borrow_mut().pop_due();
        while let Some(task) = pop() {
            task.fail(WaitError::DeadlinePassed);
        }
    }

    pub(crate) fn end_waits(&self, whose: Ended) {
        if whose > self.ended.get() {
            self.ended.set(whose);
            let tasks = self.tasks.borrow();
            tasks
                .values()
                .filter(|task| self.has_ended(task))
                .for_each(|task| task.doom(WaitError::Drained));
        }
    }

    fn has_ended(&self, task: &Task) -> bool {
        self.ended.get()
            >= if task.is_background() {
                Ended::Background
            } else {
                Ended::Everybody
            }
    }

    pub(crate) fn notify(&self, notice: Notice<'_>) {
        without_waits(|| (self.notices)(notice));
    }

    pub(crate) fn task(&self, id: TaskId) -> Option<Rc<Task>> {
        self.tasks.borrow().get(id.0).cloned()
    }

    pub(crate) fn waiting_tasks(&self) -> Vec<Rc<Task>> {
        self.tasks
            .borrow()
            .values()
            .filter(|task| task.is_waiting())
            .cloned()
            .collect()
    }

    pub(crate) fn task_count(&self) -> usize {
        self.tasks.borrow().len()
    }

    /// The most tasks at once since the last call.
    pub(crate) fn take_peak_tasks(&self) -> usize {
        self.peak_tasks.replace(self.task_count())
    }

    pub(crate) fn background_count(&self) -> usize {
        self.background_tasks.get()
    }
}

/// Keeps a runtime current on this thread. Guards may be dropped in any order.
#[must_use = "the runtime is current only while this guard lives"]
pub struct Entered(Rc<Scheduler>);

impl Drop for Entered {
    fn drop(&mut self) {
        let _ = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            if let Some(latest) = entered.iter().rposition(|other| Rc::ptr_eq(other, &self.0)) {
                entered.remove(latest);
            }
        });
    }
}

impl fmt::Debug for Entered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entered").finish_non_exhaustive()
    }
}
