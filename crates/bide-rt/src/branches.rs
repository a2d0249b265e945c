//! Running several closures at once, for all of their results or the first.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use crate::resume::wait_as;
use crate::spawn::{cancel, reporting, start_later};
use crate::task::{Role, Task};
use crate::{JoinError, Resume};

/// Runs closures at once, each as a task, and waits for all of their values.
///
/// A tuple of up to eight closures gives a tuple. A `Vec` of them gives a `Vec`, in the same order.
///
/// # Errors
/// A [`JoinError`] as soon as the wait fails, or a closure panics or cannot start. The waits of
/// those still running then fail with [`Cancelled`](crate::WaitError::Cancelled).
///
/// ```
/// use bide_http::all;
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let (name, age) = all((|| "Bide", || 1))?;
/// assert_eq!((name, age), ("Bide", 1));
///
/// let squares: Vec<_> = (1..4).map(|n| move || n * n).collect();
/// assert_eq!(all(squares)?, [1, 4, 9]);
/// # Ok::<(), bide_http::JoinError>(()) }).unwrap();
/// ```
pub fn all<B: AllBranches>(branches: B) -> Result<B::Output, JoinError> {
    branches.all()
}

/// Runs closures at once, each as a task, and waits for the first value.
///
/// They come as a tuple of up to eight or as a `Vec`. The losers' waits fail with
/// [`Cancelled`](crate::WaitError::Cancelled), and what they return is dropped. To take from one of
/// several sources and leave the others untouched, use [`first_ready`](crate::first_ready).
///
/// # Errors
/// As for [`all`]. A race of no closures is [`Abandoned`](crate::WaitError::Abandoned).
///
/// ```
/// use std::time::Duration;
/// use bide_http::{race, sleep};
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let winner = race((
///     || sleep(Duration::from_secs(60)).map(|()| "slow"),
///     || sleep(Duration::from_millis(1)).map(|()| "fast"),
/// ));
/// assert_eq!(winner, Ok(Ok("fast")));
/// # });
/// ```
pub fn race<B: RaceBranches>(branches: B) -> Result<B::Output, JoinError> {
    branches.race()
}

/// What [`all`] takes: a tuple or a `Vec` of `'static` closures.
#[diagnostic::on_unimplemented(note = "pass a tuple of two to eight closures, or a `Vec` of them")]
pub trait AllBranches: sealed::Sealed {
    /// Their values, in the same shape.
    type Output;

    #[doc(hidden)]
    fn all(self) -> Result<Self::Output, JoinError>;
}

/// What [`race`] takes: a tuple or a `Vec` of `'static` closures that return one type.
#[diagnostic::on_unimplemented(note = "pass a tuple of two to eight closures, or a `Vec` of them")]
pub trait RaceBranches: sealed::Sealed {
    /// That type.
    type Output;

    #[doc(hidden)]
    fn race(self) -> Result<Self::Output, JoinError>;
}

mod sealed {
    pub trait Sealed {}
}

impl<F> sealed::Sealed for Vec<F> {}

impl<T: 'static, F: FnOnce() -> T + 'static> AllBranches for Vec<F> {
    type Output = Vec<T>;

    fn all(self) -> Result<Vec<T>, JoinError> {
        let slots: Vec<_> = self.iter().map(|_| Slot::new()).collect();
        let branches = self
            .into_iter()
            .zip(&slots)
            .map(|(f, slot)| slot.filled_by(f))
            .collect();
        run_all(branches)?;
        Ok(slots.into_iter().map(Slot::take).collect())
    }
}

impl<T: 'static, F: FnOnce() -> T + 'static> RaceBranches for Vec<F> {
    type Output = T;

    fn race(self) -> Result<T, JoinError> {
        let slot = Slot::new();
        run(
            "race",
            1,
            self.into_iter().map(|f| slot.filled_by(f)).collect(),
        )?;
        Ok(slot.take())
    }
}

macro_rules! tuple_branches {
    ($($F:ident $T:ident $index:tt),+) => {
        impl<$($F),+> sealed::Sealed for ($($F,)+) {}

        impl<$($T: 'static, $F: FnOnce() -> $T + 'static),+> AllBranches for ($($F,)+) {
            type Output = ($($T,)+);

            fn all(self) -> Result<Self::Output, JoinError> {
                let slots = ($(Slot::<$T>::new(),)+);
                run_all(vec![$(slots.$index.filled_by(self.$index)),+])?;
                Ok(($(slots.$index.take(),)+))
            }
        }

        impl<T: 'static, $($F: FnOnce() -> T + 'static),+> RaceBranches for ($($F,)+) {
            type Output = T;

            fn race(self) -> Result<T, JoinError> {
                race(vec![$(Box::new(self.$index) as Box<dyn FnOnce() -> T>),+])
            }
        }
    };
}

tuple_branches!(F0 T0 0, F1 T1 1);
tuple_branches!(F0 T0 0, F1 T1 1, F2 T2 2);
tuple_branches!(F0 T0 0, F1 T1 1, F2 T2 2, F3 T3 3);
tuple_branches!(F0 T0 0, F1 T1 1, F2 T2 2, F3 T3 3, F4 T4 4);
tuple_branches!(F0 T0 0, F1 T1 1, F2 T2 2, F3 T3 3, F4 T4 4, F5 T5 5);
tuple_branches!(F0 T0 0, F1 T1 1, F2 T2 2, F3 T3 3, F4 T4 4, F5 T5 5, F6 T6 6);
tuple_branches!(F0 T0 0, F1 T1 1, F2 T2 2, F3 T3 3, F4 T4 4, F5 T5 5, F6 T6 6, F7 T7 7);

type Branch = Box<dyn FnOnce()>;

/// Keeps the first value that a branch gives it.
struct Slot<T>(Rc<Cell<Option<T>>>);

impl<T: 'static> Slot<T> {
    fn new() -> Self {
        Self(Rc::default())
    }

    fn filled_by(&self, f: impl FnOnce() -> T + 'static) -> Branch {
        let slot = self.0.clone();
        Box::new(move || {
            let mut value = Some(f());
            slot.set(slot.take().or_else(|| value.take()));
        })
    }

    fn take(self) -> T {
        self.0.take().expect("a branch has filled the slot")
    }
}

fn run_all(branches: Vec<Branch>) -> Result<(), JoinError> {
    run("all", branches.len(), branches)
}

/// Waits until `needed` branches have returned or one has failed, and cancels the rest.
fn run(kind: &'static str, needed: usize, branches: Vec<Branch>) -> Result<(), JoinError> {
    let group = Rc::new(Group {
        needed: Cell::new(needed),
        tasks: RefCell::default(),
    });
    let result = wait_as(kind, |resume| {
        if needed == 0 {
            resume.resume(Ok(()));
        }
        let parent = Task::running().expect("only a task waits");
        for branch in branches.into_iter().take_while(|_| resume.is_waiting()) {
            let (ending, resume) = (group.clone(), resume.clone());
            let body = reporting(branch, move |result| ending.branch_ended(result, &resume));
            let task = start_later(
                &parent.scheduler,
                Role::Helper(parent.request().cloned()),
                body,
            );
            group
                .tasks
                .borrow_mut()
                .extend(task.as_ref().map(Rc::downgrade));
        }
    });
    group.cancel();
    result?
}

struct Group {
    needed: Cell<usize>,
    tasks: RefCell<Vec<Weak<Task>>>,
}

impl Group {
    fn branch_ended(&self, result: Result<(), JoinError>, parent: &Resume<Result<(), JoinError>>) {
        self.needed.update(|needed| needed.saturating_sub(1));
        if result.is_err() || self.needed.get() == 0 {
            // Now, not when the parent runs: by then a loser could have taken a value from somewhere.
            self.cancel();
            let _ = parent.try_resume(result);
        }
    }

    fn cancel(&self) {
        self.tasks.take().iter().for_each(cancel);
    }
}
