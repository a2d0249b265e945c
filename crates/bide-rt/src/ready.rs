//! Waiting for whichever of several things is ready first.

use std::cell::{Cell, RefCell};

use crate::resume::wait_as;
use crate::{Resume, WaitError};

/// Something that [`first_ready`] can watch.
pub trait Ready {
    /// Whether using it now would not have to wait.
    fn is_ready(&self) -> bool;

    /// Keeps `resume`, and calls [`try_resume`](Resume::try_resume) on it once ready. A call too
    /// early is harmless.
    ///
    /// Another source may end the wait first, so drop the handles that are no longer
    /// [waiting](Resume::is_waiting) as new ones come.
    fn notify(&self, resume: Resume<()>);
}

/// Waits until one of `sources` is ready, and returns its index. It consumes nothing.
///
/// When several are ready the choice varies, so that a busy source cannot starve the others.
///
/// # Errors
/// [`Abandoned`](WaitError::Abandoned) if no source could ever be ready, and the other
/// [`WaitError`]s as for any wait.
///
/// ```
/// use bide_http::sync::channel;
/// use bide_http::{Drain, first_ready};
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let (jobs, queue) = channel(8);
/// jobs.send("resize")?;
/// if first_ready(&[&queue, &Drain])? == 0 {
///     assert_eq!(queue.try_recv()?, Some("resize"));
/// }
/// # Ok::<(), bide_http::Error>(()) }).unwrap();
/// ```
pub fn first_ready(sources: &[&dyn Ready]) -> Result<usize, WaitError> {
    let find = || {
        let start = shuffle() % sources.len().max(1);
        (start..sources.len())
            .chain(0..start)
            .find(|&index| sources[index].is_ready())
    };
    loop {
        wait_as("first-ready", |resume| {
            if sources.iter().any(|source| source.is_ready()) {
                resume.resume(());
            } else {
                sources
                    .iter()
                    .for_each(|source| source.notify(resume.clone()));
            }
        })?;
        // Another task may have used the source up in the meantime.
        if let Some(index) = find() {
            return Ok(index);
        }
    }
}

/// A repeatable xorshift sequence. A plain counter would fall into step with tasks that take turns.
fn shuffle() -> usize {
    thread_local!(static STATE: Cell<u32> = const { Cell::new(0x9E37_79B9) });
    let mut state = STATE.get();
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    STATE.set(state);
    state as usize
}

/// The handles that a [`Ready`] source has been given. Ended ones do not pile up.
#[derive(Debug, Default)]
pub struct Watchers(RefCell<Vec<Resume<()>>>);

impl Watchers {
    /// Keeps a handle, in amortised constant time.
    pub fn add(&self, resume: Resume<()>) {
        if self.len() == self.0.borrow().capacity() {
            self.prune();
        }
        self.0.borrow_mut().push(resume);
    }

    /// Resumes and forgets every handle.
    pub fn wake(&self) {
        for resume in self.0.take() {
            let _ = resume.try_resume(());
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.borrow().len()
    }

    /// Drops ended handles, and leaves room for as many again as remain.
    pub(crate) fn prune(&self) {
        let mut handles = self.0.borrow_mut();
        handles.retain(Resume::is_waiting);
        let room = handles.len().max(2);
        handles.shrink_to(2 * room);
        handles.reserve_exact(room);
    }
}
