//! The hooks of `around_waits`: a list whose nodes are in the frames of the running stack.
//!
//! Only the stack's own code follows these pointers, so a packed stack is in place whenever it does.

use std::cell::{Cell, RefCell};
use std::ptr;

thread_local! {
    static INNERMOST: Cell<*const Node<'static>> = const { Cell::new(ptr::null()) };
}

struct Node<'a> {
    enter: RefCell<&'a mut dyn FnMut()>,
    leave: RefCell<&'a mut dyn FnMut()>,
    outer: *const Node<'static>,
}

/// A stack's hooks, set aside while another stack runs.
pub(super) struct Chain(*const Node<'static>);

impl Chain {
    #[inline]
    pub(super) fn detach() -> Self {
        Self(INNERMOST.replace(ptr::null()))
    }

    /// # Safety
    /// Must be called by the function that detached it.
    #[inline]
    pub(super) unsafe fn attach(self) {
        INNERMOST.set(self.0);
    }
}

/// Has the hooks on the list while `f` runs.
pub(crate) fn with_hooks<T>(
    enter: &mut dyn FnMut(),
    leave: &mut dyn FnMut(),
    f: impl FnOnce() -> T,
) -> T {
    struct Unlink(*const Node<'static>);

    impl Drop for Unlink {
        fn drop(&mut self) {
            INNERMOST.set(self.0);
        }
    }

    let node = Node {
        enter: RefCell::new(enter),
        leave: RefCell::new(leave),
        outer: INNERMOST.get(),
    };
    let _unlink = Unlink(INNERMOST.replace(ptr::from_ref(&node).cast()));
    f()
}

/// Runs each `leave`, innermost first.
pub(crate) fn run_leave_hooks() {
    let mut next = INNERMOST.get();
    // SAFETY: a node is on the list only during its `with_hooks`, which is among our callers.
    while let Some(node) = unsafe { next.as_ref() } {
        node.leave.borrow_mut()();
        next = node.outer;
    }
}

/// Runs each `enter`, outermost first.
pub(crate) fn run_enter_hooks() {
    fn run(node: &Node<'_>) {
        // SAFETY: as in `run_leave_hooks`.
        if let Some(outer) = unsafe { node.outer.as_ref() } {
            run(outer);
        }
        node.enter.borrow_mut()();
    }

    // SAFETY: as in `run_leave_hooks`.
    if let Some(innermost) = unsafe { INNERMOST.get().as_ref() } {
        run(innermost);
    }
}
