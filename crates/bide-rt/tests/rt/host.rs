//! A small embedder.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use bide_rt::embed::{Notice, Owner, Runtime, Settings, StartError, TaskId};

pub(crate) const HOUR: Duration = Duration::from_secs(3600);

pub(crate) fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub(crate) fn simulated() -> Settings {
    Settings {
        simulated: true,
        ..Settings::default()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stack {
    Private,
    Packed,
}

#[derive(Default)]
pub(crate) struct Request {
    pub(crate) closed: Cell<bool>,
    pub(crate) deadline: Cell<Option<u64>>,
}

impl Owner for Request {
    fn take_close_notice(&self) -> bool {
        self.closed.take()
    }

    fn deadline(&self) -> Option<u64> {
        self.deadline.get()
    }

    fn describe(&self) -> String {
        "GET /test".to_owned()
    }
}

/// A list that tasks and their test share.
pub(crate) struct Log<T>(Rc<RefCell<Vec<T>>>);

impl<T> Log<T> {
    /// Two handles to a new list.
    pub(crate) fn pair() -> (Self, Self) {
        let log = Self(Rc::default());
        (log.clone(), log)
    }

    pub(crate) fn push(&self, entry: T) {
        self.0.borrow_mut().push(entry);
    }

    pub(crate) fn take(&self) -> Vec<T> {
        self.0.take()
    }

    pub(crate) fn pop(&self) -> T {
        self.0.borrow_mut().pop().expect("an entry")
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

pub(crate) struct Started<T> {
    pub(crate) id: TaskId,
    pub(crate) request: Rc<Request>,
    result: Rc<Cell<Option<T>>>,
}

impl<T> Started<T> {
    /// What the task returned, if it has.
    pub(crate) fn result(&self) -> Option<T> {
        self.result.take()
    }
}

pub(crate) struct Host {
    pub(crate) runtime: Runtime,
    pub(crate) notices: Log<String>,
    stack: Stack,
}

impl Host {
    pub(crate) fn new(stack: Stack) -> Self {
        Self::with(stack, simulated())
    }

    pub(crate) fn with(stack: Stack, settings: Settings) -> Self {
        let (notices, log) = Log::pair();
        let runtime = Runtime::new(settings, move |notice| {
            log.push(match notice {
                Notice::LateResume(subject) => format!("late-resume {subject}"),
                Notice::TaskPanicked(message) => format!("panicked: {message}"),
                Notice::SpawnFailed(error) => format!("spawn-failed: {error}"),
            });
        });
        Self {
            runtime: runtime.unwrap(),
            notices,
            stack,
        }
    }

    pub(crate) fn start<T: 'static>(&self, f: impl FnOnce() -> T + 'static) -> Started<T> {
        self.try_start(Rc::default(), f).unwrap()
    }

    pub(crate) fn try_start<T: 'static>(
        &self,
        request: Rc<Request>,
        f: impl FnOnce() -> T + 'static,
    ) -> Result<Started<T>, StartError> {
        let result = Rc::new(Cell::new(None));
        let slot = result.clone();
        let task = move || slot.set(Some(f()));
        let id = match self.stack {
            Stack::Private => self.runtime.start(request.clone(), task),
            // SAFETY: no test lends a task's locals to anything outside it.
            Stack::Packed => unsafe { self.runtime.start_packed(request.clone(), task) },
        }?;
        Ok(Started {
            id,
            request,
            result,
        })
    }

    pub(crate) fn close<T>(&self, task: &Started<T>) {
        task.request.closed.set(true);
        self.runtime.interrupt(task.id);
    }

    pub(crate) fn turn(&self) -> bool {
        self.runtime.poll(Some(Duration::ZERO), |_| {}).unwrap();
        self.runtime.run_ready()
    }

    /// Turns until no task is ready. Another task scribbles on the stack first, as on a busy loop.
    pub(crate) fn settle(&self) {
        let _ = self.try_start(Rc::default(), || at_depth(8, &mut || ()));
        while self.turn() {}
    }

    pub(crate) fn advance(&self, by: Duration) {
        self.runtime.advance(by);
        self.settle();
    }

    /// Turns, blocking for other threads, until `done` gives a value.
    pub(crate) fn until<T>(&self, mut done: impl FnMut() -> Option<T>) -> T {
        let (start, patience) = (Instant::now(), Duration::from_secs(60));
        loop {
            if let Some(value) = done() {
                return value;
            }
            self.runtime.poll(Some(patience), |_| {}).unwrap();
            assert!(start.elapsed() < patience, "the loop was never woken");
            self.runtime.run_ready();
        }
    }

    pub(crate) fn finish<T>(&self, task: &Started<T>) -> T {
        self.until(|| task.result())
    }
}

/// Calls `f` under `frames` frames of a kilobyte each, and checks that they survive it.
pub(crate) fn at_depth<T>(frames: usize, f: &mut dyn FnMut() -> T) -> T {
    if frames == 0 {
        return f();
    }
    let frame = [frames as u8; 1024];
    let borrowed = std::hint::black_box(&frame);
    let result = at_depth(frames - 1, f);
    assert!(
        std::hint::black_box(borrowed)
            .iter()
            .all(|&byte| byte == frames as u8)
    );
    result
}
