//! The router's tree picks the route that a ranked list of every rule does.

#![no_main]

#[path = "../../crates/bide-http/tests/router/naive.rs"]
mod naive;

libfuzzer_sys::fuzz_target!(|script: &[u8]| naive::compare(script));
