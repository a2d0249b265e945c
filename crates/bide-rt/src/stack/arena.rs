//! Guarded stacks, carved from large mappings and given back to the kernel when they rest.
//!
//! The lowest free stack is always taken first, so a steady load reuses warm ones and a burst's
//! chunks empty out. Taking and returning a stack makes no syscall. A *sweep* makes them instead:
//! it trims each stack that has not run since the sweep before, and unmaps empty chunks.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, mem};

use corosensei::stack::{Stack, StackPointer};

use crate::embed::StartError;
use crate::sys::{self, Mapping};

const STACKS_PER_CHUNK: usize = u64::BITS as usize;
const STACK_BYTES: std::ops::RangeInclusive<usize> = 16 << 10..=1 << 30;
/// About a millisecond of syscalls.
const TRIMS_PER_STEP: u32 = 512;

/// Whether the kernel has guards that leave a mapping whole. That it accepts one is no proof: QEMU
/// reports success for advice that it ignores.
static GUARD_MARKERS: LazyLock<bool> = LazyLock::new(|| {
    let page = sys::page_size();
    Mapping::new(page).is_ok_and(|probe| {
        // SAFETY: the mapping is new.
        unsafe { probe.mark_guard(probe.start()..probe.start() + page) }.is_ok() && probe.faults()
    })
});

/// How many chunks the whole process may map. It leaves a quarter of the kernel's limit on mappings
/// to the allocator and to threads.
static MAX_CHUNKS: LazyLock<usize> = LazyLock::new(|| {
    let mappings_each = if *GUARD_MARKERS {
        1
    } else {
        2 * STACKS_PER_CHUNK
    };
    sys::mapping_limit() / 4 * 3 / mappings_each
});
static MAPPED_CHUNKS: AtomicUsize = AtomicUsize::new(0);
static FULL_CHUNKS: AtomicUsize = AtomicUsize::new(0);

/// Whether the process is down to the last eighth of the stacks that it may have.
pub(crate) fn stacks_are_scarce() -> bool {
    FULL_CHUNKS.load(Ordering::Relaxed) >= *MAX_CHUNKS - *MAX_CHUNKS / 8
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct StackId(u32);

impl StackId {
    fn chunk(self) -> usize {
        self.0 as usize / STACKS_PER_CHUNK
    }

    fn slot(self) -> usize {
        self.0 as usize % STACKS_PER_CHUNK
    }
}

/// A stack's addresses: it grows down from `base` to the guard page at `limit`.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) base: usize,
    pub(super) limit: usize,
}

// SAFETY: spans come from `Arena::take` alone. They are page-aligned, at least 16 KiB long and
// guarded, and they stay mapped until they are given back.
unsafe impl Stack for Span {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.base).expect("nothing is mapped at zero")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.limit).expect("nothing is mapped at zero")
    }
}

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) page: usize,
    /// The size of a stack without its guard page.
    pub(super) usable: usize,
}

impl Layout {
    pub(super) fn new(stack_bytes: usize) -> io::Result<Self> {
        if !STACK_BYTES.contains(&stack_bytes) {
            let message = format!("stack_bytes is {stack_bytes}, and must be from 16 KiB to 1 GiB");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let page = sys::page_size();
        Ok(Self {
            page,
            usable: stack_bytes.next_multiple_of(page),
        })
    }

    pub(super) fn stride(self) -> usize {
        self.usable + self.page
    }

    pub(super) fn whole_pages(self, bytes: usize) -> usize {
        (bytes + self.page - 1) & !(self.page - 1)
    }
}

pub(super) struct Arena {
    layout: Layout,
    chunks: Vec<Option<Box<Chunk>>>,
    /// The indexes at which a stack can be had: chunks with a free one, and unmapped chunks.
    open: BTreeSet<usize>,
    /// The chunk at which a sweep in progress goes on.
    cursor: usize,
    needs_sweep: bool,
    deepest_trimmed: usize,
}

impl Arena {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            layout,
            chunks: Vec::new(),
            open: BTreeSet::new(),
            cursor: 0,
            needs_sweep: false,
            deepest_trimmed: 0,
        }
    }

    pub(super) fn take(&mut self) -> Result<(StackId, Span), StartError> {
        if self.open.is_empty() {
            self.open.insert(self.chunks.len());
            self.chunks.push(None);
        }
        let index = *self.open.first().expect("a chunk is open");
        let chunk = match &mut self.chunks[index] {
            Some(chunk) => chunk,
            unmapped => unmapped.insert(Chunk::new(self.layout)?),
        };
        let slot = chunk.take(self.layout).map_err(StartError::NoStack)?;
        if chunk.taken == u64::MAX {
            self.open.remove(&index);
            FULL_CHUNKS.fetch_add(1, Ordering::Relaxed);
        }
        Ok((
            StackId((index * STACKS_PER_CHUNK + slot) as u32),
            chunk.span(slot, self.layout),
        ))
    }

    pub(super) fn span(&mut self, stack: StackId) -> Span {
        let layout = self.layout;
        self.chunk_of(stack).span(stack.slot(), layout)
    }

    /// Records that a stack has run.
    ///
    /// # Safety
    /// Until it next runs, nothing may use it below its top `live` bytes, which are whole pages.
    pub(super) unsafe fn rest(&mut self, stack: StackId, live: usize) {
        let chunk = self.chunk_of(stack);
        chunk.live[stack.slot()] = live as u32;
        chunk.ran_lately |= 1 << stack.slot();
        chunk.untrimmed |= 1 << stack.slot();
        self.needs_sweep = true;
    }

    /// # Safety
    /// Nothing may use the stack again.
    pub(super) unsafe fn give_back(&mut self, stack: StackId) {
        // SAFETY: none of it is in use.
        unsafe { self.rest(stack, 0) };
        let chunk = self.chunk_of(stack);
        let was_full = chunk.taken == u64::MAX;
        chunk.taken &= !(1 << stack.slot());
        if was_full {
            self.open.insert(stack.chunk());
            FULL_CHUNKS.fetch_sub(1, Ordering::Relaxed);
        }
    }

    pub(super) fn needs_sweep(&self) -> bool {
        self.needs_sweep || self.cursor != 0
    }

    pub(super) fn deepest_trimmed(&self) -> usize {
        self.deepest_trimmed
    }

    /// Does a bounded part of a sweep, and says whether that finished it.
    ///
    /// # Safety
    /// No stack of this arena may be running.
    pub(super) unsafe fn sweep(&mut self) -> bool {
        if self.cursor == 0 {
            self.needs_sweep = false;
        }
        let mut trims = 0;
        while let Some(entry) = self.chunks.get_mut(self.cursor) {
            if trims >= TRIMS_PER_STEP {
                return false;
            }
            if let Some(chunk) = entry {
                let resting = chunk.untrimmed & !mem::take(&mut chunk.ran_lately);
                for slot in (0..STACKS_PER_CHUNK).filter(|slot| resting >> slot & 1 != 0) {
                    // SAFETY: the stack is not running.
                    let depth = unsafe { chunk.trim(slot, self.layout) };
                    self.deepest_trimmed = self.deepest_trimmed.max(depth);
                    trims += 1;
                }
                chunk.untrimmed &= !resting;
                self.needs_sweep |= chunk.untrimmed != 0;
                // The first chunk stays, so that a quiet server does not map one for each request.
                if chunk.taken | chunk.untrimmed == 0 && self.cursor != 0 {
                    *entry = None;
                }
            }
            self.cursor += 1;
        }
        self.cursor = 0;
        true
    }

    fn chunk_of(&mut self, stack: StackId) -> &mut Chunk {
        self.chunks[stack.chunk()]
            .as_mut()
            .expect("a taken stack's chunk is mapped")
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // A scoped thread may still point into an unfinished stack.
        self.chunks
            .drain(..)
            .flatten()
            .filter(|chunk| chunk.taken != 0)
            .for_each(mem::forget);
    }
}

/// One mapping of stacks, with a bit for each in every mask.
struct Chunk {
    mapping: Mapping,
    taken: u64,
    guarded: u64,
    /// Ran since the last sweep.
    ran_lately: u64,
    /// Ran since it was last trimmed.
    untrimmed: u64,
    /// The bytes at the top of each stack that a trim must keep.
    live: [u32; STACKS_PER_CHUNK],
}

impl Chunk {
    fn new(layout: Layout) -> Result<Box<Self>, StartError> {
        let mapping = Mapping::new(layout.stride().saturating_mul(STACKS_PER_CHUNK))
            .map_err(StartError::NoStack)?;
        MAPPED_CHUNKS
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |mapped| {
                (mapped < *MAX_CHUNKS).then_some(mapped + 1)
            })
            .map_err(|_| StartError::TooManyWaiters)?;
        Ok(Box::new(Self {
            mapping,
            taken: 0,
            guarded: 0,
            ran_lately: 0,
            untrimmed: 0,
            live: [0; STACKS_PER_CHUNK],
        }))
    }

    fn span(&self, slot: usize, layout: Layout) -> Span {
        let limit = self.mapping.start() + slot * layout.stride();
        Span {
            base: limit + layout.stride(),
            limit,
        }
    }

    fn take(&mut self, layout: Layout) -> io::Result<usize> {
        let slot = self.taken.trailing_ones() as usize;
        if self.guarded >> slot & 1 == 0 {
            let limit = self.span(slot, layout).limit;
            self.guard(limit..limit + layout.page)?;
            self.guarded |= 1 << slot;
        }
        self.taken |= 1 << slot;
        self.live[slot] = layout.usable as u32;
        Ok(slot)
    }

    fn guard(&self, page: Range<usize>) -> io::Result<()> {
        // SAFETY: the page is below a stack that has never been taken, and above any other.
        unsafe {
            // Even a kernel that has markers refuses them on locked memory.
            if *GUARD_MARKERS && self.mapping.mark_guard(page.clone()).is_ok() {
                return Ok(());
            }
            self.mapping.protect(page)
        }
    }

    /// Gives back the pages below the live ones, and returns how deep they went if that was more
    /// than the one page that every stack touches. A failure only leaves them where they are.
    unsafe fn trim(&self, slot: usize, layout: Layout) -> usize {
        let Span { base, limit } = self.span(slot, layout);
        let dead = limit + layout.page..base - self.live[slot] as usize;
        let Ok(Some(lowest)) = self.mapping.lowest_resident(dead.clone(), layout.page) else {
            return 0;
        };
        // SAFETY: the stack is not running, so `live` covers all of it that is in use.
        let _ = unsafe { self.mapping.discard(dead) };
        Some(base - lowest)
            .filter(|&depth| depth > layout.page)
            .unwrap_or(0)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        MAPPED_CHUNKS.fetch_sub(1, Ordering::Relaxed);
    }
}
