//! The runtime through its public API.

mod alarms;
mod host;
mod memory;
mod polling;
mod processes;

// The waiting suite runs on both kinds of stack.

#[path = "."]
mod private {
    const STACK: crate::host::Stack = crate::host::Stack::Private;
    mod waiting;
}

#[path = "."]
#[allow(clippy::duplicate_mod)]
mod packed {
    const STACK: crate::host::Stack = crate::host::Stack::Packed;
    mod waiting;
}
