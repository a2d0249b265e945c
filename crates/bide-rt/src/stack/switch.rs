//! Switching to and from a coroutine, and finding out how much of its stack is live.

use std::cell::Cell;
use std::hint::black_box;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::{io, ptr, slice, thread};

use corosensei::{CoroutineResult, Yielder};

use super::arena::{Arena, Layout, Span};
use super::hooks;

/// corosensei refuses a closure of over 1 KiB, and a packed stack would save a large one twice.
const LARGEST_INLINE_CLOSURE: usize = 256;

/// An address in the frame of [`suspend`].
type Mark = usize;

thread_local! {
    /// The running coroutine's yielder, or null.
    static YIELDER: Cell<*const Yielder<(), Mark>> = const { Cell::new(ptr::null()) };
}

/// Never dropped, because corosensei would end an unfinished one by unwinding it. A finished one
/// owns nothing.
pub(super) struct Coroutine(ManuallyDrop<corosensei::Coroutine<(), Mark, (), Span>>);

pub(super) enum Stop {
    Suspended(Mark),
    Ended(thread::Result<()>),
}

impl Coroutine {
    /// # Safety
    /// Nothing else may be using `stack`.
    pub(super) unsafe fn new<F: FnOnce() + 'static>(stack: Span, f: F) -> Self {
        if size_of::<F>() > LARGEST_INLINE_CLOSURE {
            Self::inline(stack, Box::new(f))
        } else {
            Self::inline(stack, f)
        }
    }

    fn inline(stack: Span, f: impl FnOnce() + 'static) -> Self {
        Self(ManuallyDrop::new(corosensei::Coroutine::with_stack(
            stack,
            |yielder, ()| {
                YIELDER.set(yielder);
                f();
            },
        )))
    }

    /// # Safety
    /// The live part of the stack must be as the coroutine left it.
    pub(super) unsafe fn resume(&mut self) -> Stop {
        let outer = (YIELDER.get(), hooks::Chain::detach());
        // corosensei catches a panic at the coroutine's root and raises it again here.
        let result = panic::catch_unwind(AssertUnwindSafe(|| self.0.resume(())));
        YIELDER.set(outer.0);
        // SAFETY: this is the stack that the chain was detached from.
        unsafe { outer.1.attach() };
        match result {
            Ok(CoroutineResult::Yield(mark)) => Stop::Suspended(mark),
            Ok(CoroutineResult::Return(())) => Stop::Ended(Ok(())),
            Err(payload) => Stop::Ended(Err(payload)),
        }
    }
}

/// Returns to whoever resumed the running coroutine.
///
/// There must be one copy of this function, with one frame layout, for [`overhang`] to measure.
/// While it is suspended, the only pointers to its stack that the library has are in this frame.
#[inline(never)]
pub(crate) fn suspend() {
    let yielder = YIELDER.get();
    assert!(!yielder.is_null(), "only a coroutine can suspend");
    let chain = hooks::Chain::detach();
    let local = MaybeUninit::<u8>::uninit();
    // SAFETY: `YIELDER` is set only while its coroutine runs, and the yielder lives as long as that.
    unsafe { &*yielder }.suspend(black_box(local.as_ptr()).addr());
    YIELDER.set(yielder);
    // SAFETY: this is the stack that the chain was detached from.
    unsafe { chain.attach() };
}

/// How far below its [`Mark`] a suspended coroutine's stack can be live.
///
/// corosensei does not give out the stack pointer, and the distance depends on the target and the
/// build. So it is measured once: paint a stack, suspend on it, and find the lowest word written.
/// Whatever else writes there (a finished call, a signal) can only make the answer larger.
pub(super) fn overhang() -> io::Result<usize> {
    const PAINT: u128 = u128::from_ne_bytes([0xA5; 16]);
    const PAINTED_BYTES: usize = 64 << 10;
    static OVERHANG: OnceLock<usize> = OnceLock::new();

    if let Some(&measured) = OVERHANG.get() {
        return Ok(measured);
    }
    let mut arena = Arena::new(Layout::new(PAINTED_BYTES)?);
    let (stack, span) = arena.take().map_err(io::Error::other)?;
    let bottom = span.base - PAINTED_BYTES;
    let words = ptr::with_exposed_provenance_mut::<u128>(bottom);
    let count = PAINTED_BYTES / size_of::<u128>();
    // SAFETY: the stack is ours and this large. Nothing runs on it while it is painted or read, the
    // volatile reads take whatever the machine left there, and the probe ends before it goes back.
    let measured = unsafe {
        slice::from_raw_parts_mut(words, count).fill(PAINT);
        let mut probe = Coroutine::new(span, suspend);
        let Stop::Suspended(mark) = probe.resume() else {
            unreachable!("the probe suspends")
        };
        let clean = (0..count)
            .take_while(|&nth| words.add(nth).read_volatile() == PAINT)
            .count();
        probe.resume();
        arena.give_back(stack);
        mark - (bottom + clean * size_of::<u128>())
    };
    Ok(*OVERHANG.get_or_init(|| measured))
}
