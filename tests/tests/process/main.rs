//! The reference server as a process: its routes, its settings, signals, and the system's limits.

mod limits;
mod logging;
mod routes;
mod settings;
mod signals;

use std::env;

use bide_tests::Process;

/// Starts the reference server after the shell commands in `setup`. `BIDE_REFERENCE` names another
/// build of it, such as one with `panic=abort`.
fn reference(setup: &str, arguments: &[&str]) -> Process {
    let program = env::var_os("BIDE_REFERENCE").unwrap_or(env!("CARGO_BIN_EXE_reference").into());
    Process::start(program, setup, arguments)
}
