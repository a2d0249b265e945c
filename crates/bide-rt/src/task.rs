//! A task, and the state of the one wait that it can be in.
//!
//! ```text
//! Running -> Open -> Parked -> Settled -> Running
//!              \________________/
//! ```
//!
//! Whatever settles a wait first decides its outcome. Later values, deadlines and closes find it
//! settled and take nothing.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use crate::WaitError;
use crate::clock::{NEVER, tick_from};
use crate::embed::Owner;
use crate::remote::Gate;
use crate::scheduler::Scheduler;
use crate::scope::Scopes;
use crate::stack::{self, Fiber};
use crate::table::Key;

thread_local! {
    /// Empty whenever the thread can exit. With no destructor, other destructors can still use it.
    static RUNNING: ManuallyDrop<RefCell<Option<Rc<Task>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Names a task. It never comes to name a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId(pub(crate) Key);

pub(crate) type Outcome = Result<(), WaitError>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// In no wait.
    Running,
    /// In a wait, but not yet suspended.
    Open,
    Parked,
    Settled(Outcome),
}

/// Whom a task works for.
pub(crate) enum Role {
    Request(Rc<dyn Owner>),
    Background,
    /// It works for whoever waits for its result, and so for that one's request, if any.
    Helper(Option<Rc<dyn Owner>>),
}

pub(crate) struct Task {
    pub(crate) scheduler: Rc<Scheduler>,
    pub(crate) id: TaskId,
    role: Role,
    fiber: RefCell<Fiber>,
    /// The error that every further wait gets.
    doom: Cell<Option<WaitError>>,
    state: Cell<State>,
    accepts_close: Cell<bool>,
    /// The kind of the latest wait.
    pub(crate) kind: Cell<&'static str>,
    /// The low bits of the tick at which it began, which tell an age of up to 49 days.
    pub(crate) since: Cell<u32>,
    timer: Cell<Option<Key>>,
    /// Set when other threads race the loop to settle the wait.
    gate: Cell<Option<Arc<dyn Gate>>>,
}

impl Task {
    pub(crate) fn new(scheduler: Rc<Scheduler>, id: TaskId, role: Role, fiber: Fiber) -> Self {
        Self {
            scheduler,
            id,
            role,
            fiber: RefCell::new(fiber),
            doom: Cell::new(None),
            state: Cell::new(State::Running),
            accepts_close: Cell::new(false),
            kind: Cell::new(""),
            since: Cell::new(0),
            timer: Cell::new(None),
            gate: Cell::new(None),
        }
    }

    pub(crate) fn running() -> Option<Rc<Self>> {
        RUNNING.with(|running| running.borrow().clone())
    }

    /// Runs the task until it suspends, or until it ends and gives its result.
    pub(crate) fn resume(self: &Rc<Self>) -> Option<thread::Result<()>> {
        let outer_task = RUNNING.with(|running| running.replace(Some(self.clone())));
        let outer_scopes = Scopes::current();
        Scopes::NEW_TASK.install();
        let result = self.scheduler.stacks.resume(&mut self.fiber.borrow_mut());
        outer_scopes.install();
        RUNNING.with(|running| running.replace(outer_task));
        result
    }

    /// The request whose deadline and close reach this task.
    pub(crate) fn owner(&self) -> Option<&dyn Owner> {
        match &self.role {
            Role::Request(owner) => Some(&**owner),
            Role::Background | Role::Helper(_) => None,
        }
    }

    /// The request that this task is listed under.
    pub(crate) fn request(&self) -> Option<&Rc<dyn Owner>> {
        match &self.role {
            Role::Request(request) | Role::Helper(Some(request)) => Some(request),
            Role::Background | Role::Helper(None) => None,
        }
    }

    pub(crate) fn is_background(&self) -> bool {
        matches!(self.role, Role::Background)
    }

    // What the task does to itself, in this order.

    pub(crate) fn open_wait(&self, kind: &'static str, accepts_close: bool) -> Outcome {
        self.state.set(State::Open);
        self.accepts_close.set(accepts_close);
        self.kind.set(kind);
        self.since.set(self.scheduler.clock.tick() as u32);
        match self.doom.get() {
            Some(error) => Err(error),
            None if self.take_close_notice() => Err(WaitError::ClientClosed),
            None => Ok(()),
        }
    }

    pub(crate) fn set_gate(&self, gate: Arc<dyn Gate>) {
        self.gate.set(Some(gate));
    }

    /// Prepares to suspend until the wait is settled, which at `deadline` its timer does.
    pub(crate) fn arm(self: &Rc<Self>, deadline: u64) {
        self.state.set(State::Parked);
        if deadline != NEVER {
            let timer = self
                .scheduler
                .timers
                .borrow_mut()
                .insert(tick_from(deadline), self.clone());
            self.timer.set(Some(timer));
        }
    }

    #[inline]
    pub(crate) fn suspend() {
        let scopes = Scopes::current();
        stack::suspend();
        scopes.install();
    }

    pub(crate) fn outcome(&self) -> Option<Outcome> {
        match self.state.get() {
            State::Settled(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub(crate) fn close_wait(&self) {
        // The gate is still open only if `register` panicked.
        if let Some(gate) = self.gate.take() {
            gate.close_if(&|| true);
        }
        self.state.set(State::Running);
    }

    // What others do to it.

    pub(crate) fn is_waiting(&self) -> bool {
        matches!(self.state.get(), State::Open | State::Parked)
    }

    /// Ends the wait, if it is still on. A parked task is queued, never run here.
    pub(crate) fn settle(self: &Rc<Self>, outcome: Outcome) {
        match self.state.get() {
            State::Running | State::Settled(_) => return,
            State::Open => {}
            State::Parked => self.scheduler.enqueue(self.clone()),
        }
        self.state.set(State::Settled(outcome));
        if let Some(timer) = self.timer.take() {
            self.scheduler.timers.borrow_mut().cancel(timer);
        }
    }

    pub(crate) fn fail(self: &Rc<Self>, error: WaitError) {
        self.fail_if(error, &|| true);
    }

    /// Fails the pending wait and every further one.
    pub(crate) fn doom(self: &Rc<Self>, error: WaitError) {
        let first = self.doom.get().unwrap_or(error);
        self.doom.set(Some(first));
        self.fail(first);
    }

    pub(crate) fn interrupt(self: &Rc<Self>) {
        self.fail_if(WaitError::ClientClosed, &|| self.take_close_notice());
    }

    /// Settles the wait if another thread has decided it.
    pub(crate) fn check_gate(self: &Rc<Self>) {
        self.fail_if(WaitError::Abandoned, &|| false);
    }

    /// Asks `condition` only when a yes is sure to end the wait, so that it can consume something.
    fn fail_if(self: &Rc<Self>, error: WaitError, condition: &dyn Fn() -> bool) {
        if !self.is_waiting() {
            return;
        }
        let outcome = match self.gate.take() {
            None => condition().then_some(Err(error)),
            Some(gate) => {
                let outcome = if gate.close_if(condition) {
                    Some(Err(error))
                } else {
                    gate.outcome()
                };
                self.gate.set(outcome.is_none().then_some(gate));
                outcome
            }
        };
        if let Some(outcome) = outcome {
            self.settle(outcome);
        }
    }

    fn take_close_notice(&self) -> bool {
        self.accepts_close.get() && self.owner().is_some_and(Owner::take_close_notice)
    }
}
