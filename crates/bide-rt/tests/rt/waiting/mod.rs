//! The rules of waiting, for the kind of stack that the parent module names.

use super::STACK;

mod closes;
mod deadlines;
mod drain;
mod net;
mod pools;
mod resuming;
mod stacks;
mod sync;
mod tasks;
