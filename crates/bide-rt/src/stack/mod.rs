//! Coroutines and the memory that they run on.
//!
//! A [`Fiber`] runs on a *private* stack of its own, or is *packed*: it runs on one shared run
//! stack, and its live frames are copied out when it suspends and back to the same addresses when it
//! resumes. An unfinished private stack is never reused or unmapped, and no fiber is ever unwound.

mod arena;
mod hooks;
mod image;
mod overflow;
mod switch;

use std::cell::{Cell, RefCell};
use std::{io, ptr, slice, thread};

pub(crate) use self::arena::stacks_are_scarce;
use self::arena::{Arena, Layout, Span, StackId};
pub(crate) use self::hooks::{run_enter_hooks, run_leave_hooks, with_hooks};
use self::image::{Image, Models};
pub(crate) use self::switch::suspend;
use self::switch::{Coroutine, Stop};
use crate::embed::StartError;
use crate::sys;

thread_local! {
    static PACKED: Cell<bool> = const { Cell::new(false) };
}

/// Whether the caller runs on the shared stack of
/// [`Runtime::start_packed`](crate::embed::Runtime::start_packed).
#[inline]
#[must_use]
pub fn on_packed_stack() -> bool {
    PACKED.get()
}

/// A coroutine and its stack. Only the [`Stacks`] that made it may resume it.
pub(crate) struct Fiber {
    coroutine: Coroutine,
    stack: StackId,
    /// This fiber's share of [`Stacks::held_bytes`].
    held: u32,
    /// A packed fiber's live frames, once it has suspended.
    saved: Option<Image>,
}

/// One runtime's stacks. It runs one fiber at a time.
pub(crate) struct Stacks {
    layout: Layout,
    arena: RefCell<Arena>,
    run_stack: Cell<Option<(StackId, Span)>>,
    models: Models,
    /// See [`switch::overhang`].
    overhang: usize,
    running: Cell<bool>,
    held_bytes: Cell<usize>,
    deepest: Cell<usize>,
}

impl Stacks {
    pub(crate) fn new(stack_bytes: usize) -> io::Result<Self> {
        let layout = Layout::new(stack_bytes)?;
        overflow::watch()?;
        Ok(Self {
            layout,
            arena: RefCell::new(Arena::new(layout)),
            run_stack: Cell::new(None),
            models: Models::default(),
            overhang: switch::overhang()?,
            running: Cell::new(false),
            held_bytes: Cell::new(0),
            deepest: Cell::new(0),
        })
    }

    /// How many fibers the process can afford: two pages of its memory each, in half of its
    /// address space.
    pub(crate) fn affordable(&self) -> usize {
        let by_memory = sys::physical_memory() / (2 * self.layout.page);
        by_memory.min(sys::address_space_limit() / 2 / self.layout.stride())
    }

    /// The last stacks are kept for [`reserved`](Self::reserved).
    pub(crate) fn private(&self, f: impl FnOnce() + 'static) -> Result<Fiber, StartError> {
        if stacks_are_scarce() {
            return Err(StartError::TooManyWaiters);
        }
        self.reserved(f)
    }

    /// A private stack for work that must go on when new work is refused.
    pub(crate) fn reserved(&self, f: impl FnOnce() + 'static) -> Result<Fiber, StartError> {
        let (stack, span) = self.take()?;
        // SAFETY: the stack was free.
        let coroutine = unsafe { Coroutine::new(span, f) };
        Ok(Fiber {
            coroutine,
            stack,
            held: 0,
            saved: None,
        })
    }

    /// # Safety
    /// The fiber must be resumed before any other is made or resumed, and before a sweep. While it
    /// is suspended, nothing may use a pointer into its stack.
    pub(crate) unsafe fn packed(&self, f: impl FnOnce() + 'static) -> Result<Fiber, StartError> {
        self.assert_idle();
        let (stack, span) = self.run_stack.get().map_or_else(|| self.take(), Ok)?;
        self.run_stack.set(Some((stack, span)));
        // SAFETY: no fiber is running, and each suspended one has been copied out.
        let coroutine = unsafe { Coroutine::new(span, f) };
        Ok(Fiber {
            coroutine,
            stack,
            held: 0,
            saved: None,
        })
    }

    fn take(&self) -> Result<(StackId, Span), StartError> {
        self.arena.borrow_mut().take()
    }

    /// Runs the fiber until it suspends, or until it ends and gives its result.
    pub(crate) fn resume(&self, fiber: &mut Fiber) -> Option<thread::Result<()>> {
        self.assert_idle();
        let span = self.arena.borrow_mut().span(fiber.stack);
        if let Some(saved) = &fiber.saved {
            // SAFETY: the words came from these addresses, and nothing is running there.
            saved.restore(unsafe { top_of(span, saved.len()) });
        }

        self.running.set(true);
        let outer_guard = overflow::GUARD.replace((span.limit, span.limit + self.layout.page));
        let outer_packed = PACKED.replace(self.is_packed(fiber));
        // SAFETY: sweeps keep a private stack's live pages, and a packed one was just restored.
        let stop = unsafe { fiber.coroutine.resume() };
        PACKED.set(outer_packed);
        overflow::GUARD.set(outer_guard);
        self.running.set(false);

        match stop {
            Stop::Suspended(mark) => {
                self.put_aside(fiber, span, self.live_bytes(span, mark));
                None
            }
            Stop::Ended(result) => {
                self.retire(fiber);
                Some(result)
            }
        }
    }

    fn is_packed(&self, fiber: &Fiber) -> bool {
        (self.run_stack.get()).is_some_and(|(stack, _)| stack == fiber.stack)
    }

    fn live_bytes(&self, span: Span, mark: usize) -> usize {
        if !(span.limit..span.base).contains(&mark) {
            // It suspended from a stack of its own making, so any of ours may be live.
            return self.layout.usable;
        }
        let live = (span.base - mark + self.overhang).min(self.layout.usable);
        self.deepest.set(self.deepest.get().max(live));
        live
    }

    fn put_aside(&self, fiber: &mut Fiber, span: Span, live: usize) {
        let (in_place, held) = if self.is_packed(fiber) {
            // SAFETY: `live` is within the stack, and nothing is running there.
            let frames = unsafe { top_of(span, live.div_ceil(size_of::<usize>())) };
            (0, fiber.saved.insert(self.models.copy(frames)).own_bytes())
        } else {
            (self.layout.whole_pages(live), self.layout.whole_pages(live))
        };
        // SAFETY: whatever is live has been copied out, or is within `in_place`.
        unsafe { self.arena.borrow_mut().rest(fiber.stack, in_place) };
        self.account(fiber, held);
    }

    fn retire(&self, fiber: &mut Fiber) {
        let mut arena = self.arena.borrow_mut();
        // SAFETY: the fiber has ended, so nothing on its stack is live.
        unsafe {
            match self.is_packed(fiber) {
                true => arena.rest(fiber.stack, 0),
                false => arena.give_back(fiber.stack),
            }
        }
        fiber.saved = None;
        self.account(fiber, 0);
    }

    fn account(&self, fiber: &mut Fiber, held: usize) {
        self.held_bytes
            .set(self.held_bytes.get() - fiber.held as usize + held);
        fiber.held = held as u32;
    }

    pub(crate) fn needs_sweep(&self) -> bool {
        self.arena.borrow().needs_sweep()
    }

    /// Gives some resting memory back to the kernel, and says whether that finished a sweep.
    pub(crate) fn sweep(&self) -> bool {
        // SAFETY: no fiber is running.
        !self.is_running() && unsafe { self.arena.borrow_mut().sweep() }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running.get()
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.held_bytes.get() + self.models.bytes()
    }

    pub(crate) fn deepest(&self) -> usize {
        self.deepest
            .get()
            .max(self.arena.borrow().deepest_trimmed())
    }

    pub(crate) fn assert_idle(&self) {
        assert!(
            !self.is_running(),
            "a runtime's tasks are run by its loop, not by one another"
        );
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        if let Some((stack, _)) = self.run_stack.get() {
            // SAFETY: nothing may point into a suspended packed fiber, and none can resume now.
            unsafe { self.arena.get_mut().give_back(stack) };
        }
    }
}

/// The top `words` of a stack, as plain numbers.
///
/// Padding and dead slots are among them. They have values all the same: the memory is a mapping,
/// which starts as zeroes, and is written only behind the assembly that switches stacks. For the same
/// reason the compiler knows nothing of the pointers there that a copy could lose.
///
/// # Safety
/// The stack must be that large, and nothing else may use it while the slice lives.
unsafe fn top_of<'a>(span: Span, words: usize) -> &'a mut [usize] {
    let base = ptr::with_exposed_provenance_mut::<usize>(span.base);
    // SAFETY: the base is page-aligned, and the caller answers for the rest.
    unsafe { slice::from_raw_parts_mut(base.sub(words), words) }
}
