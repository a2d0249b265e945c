//! A whole server on the test host keeps the simulation's invariants, whatever the script.

#![no_main]

#[path = "../../crates/bide-http/tests/simulation/engine/mod.rs"]
mod engine;

libfuzzer_sys::fuzz_target!(|script: &[u8]| engine::play(script));
