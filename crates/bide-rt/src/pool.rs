//! A bounded pool of threads that start when needed, leave when idle, and are never joined, so that
//! a stuck job cannot block shutdown.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crate::WaitError;
use crate::remote::{RemoteResume, wait_remote_as};
use crate::scope::without_waits;

const IDLE_LIFE: Duration = Duration::from_secs(10);

type Job = Box<dyn FnOnce() + Send>;

pub(crate) enum JobError {
    Wait(WaitError),
    Panicked,
    NoThread,
}

pub(crate) struct Pool(Arc<Shared>);

struct Shared {
    /// The kind of wait, the subject of `late-resume`, and part of each thread's name.
    name: &'static str,
    max_threads: usize,
    state: Mutex<State>,
    work: Condvar,
}

#[derive(Default)]
struct State {
    /// By ticket, so that a caller who gives up can take its job back. Each has a waiting task, and
    /// so the cap on waiters bounds the queue.
    queue: BTreeMap<u64, Job>,
    next_ticket: u64,
    threads: usize,
    idle: usize,
    closed: bool,
}

impl Pool {
    pub(crate) fn new(name: &'static str, max_threads: usize) -> Self {
        Self(Arc::new(Shared {
            name,
            max_threads,
            state: Mutex::default(),
            work: Condvar::new(),
        }))
    }

    /// Waits for a thread to run `f`. If the wait ends first, an `f` that has not started never does.
    pub(crate) fn run<T: Send + 'static>(
        &self,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, JobError> {
        let name = self.0.name;
        let mut queued = None;
        let result = wait_remote_as(name, |resume: RemoteResume<Result<T, JobError>>| {
            let reply = resume.clone();
            let ticket = self.submit(Box::new(move || {
                if reply.is_waiting() {
                    let result = panic::catch_unwind(AssertUnwindSafe(f));
                    reply.resume_as(name, result.map_err(|_| JobError::Panicked));
                } else {
                    reply.report_late(name);
                }
            }));
            match ticket {
                Some(ticket) => queued = Some(ticket),
                None => resume.resume(Err(JobError::NoThread)),
            }
        });
        if result.is_err()
            && let Some(job) = queued.and_then(|ticket| self.0.lock().queue.remove(&ticket))
        {
            // With its wait over, all that the job does is report itself late.
            without_waits(job);
        }
        result.map_err(JobError::Wait)?
    }

    /// Queues a job, unless there is no thread and none can be started.
    fn submit(&self, job: Job) -> Option<u64> {
        let mut state = self.0.lock();
        if state.queue.len() >= state.idle && state.threads < self.0.max_threads {
            let shared = self.0.clone();
            let started = thread::Builder::new()
                .name(format!("bide-{}", self.0.name))
                .spawn(move || shared.serve());
            state.threads += usize::from(started.is_ok());
        }
        if state.threads == 0 {
            return None;
        }
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        state.queue.insert(ticket, job);
        let someone_sleeps = state.idle > 0;
        drop(state);
        if someone_sleeps {
            self.0.work.notify_one();
        }
        Some(ticket)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.lock().closed = true;
        self.0.work.notify_all();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        while let Some(job) = self.next_job() {
            // Dropping an unwanted result can panic too, and the thread is still counted.
            let _ = panic::catch_unwind(AssertUnwindSafe(job));
        }
    }

    /// `None` tells the thread to leave, and stops counting it.
    fn next_job(&self) -> Option<Job> {
        let mut state = self.lock();
        state.idle += 1;
        let (mut state, _) = self
            .work
            .wait_timeout_while(state, IDLE_LIFE, |state| {
                state.queue.is_empty() && !state.closed
            })
            .unwrap_or_else(PoisonError::into_inner);
        state.idle -= 1;
        let job = state.queue.pop_first().map(|(_, job)| job);
        state.threads -= usize::from(job.is_none());
        job
    }
}
