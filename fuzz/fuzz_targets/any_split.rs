//! The same bytes give the same events however they are split.
//!
//! A whole head is parsed by httparse and a split one by the scanner, so this also holds those two
//! to the same language.

#![no_main]

#[path = "../../crates/bide-proto/tests/proto/transcript.rs"]
mod transcript;

use std::iter;

use bide_proto::Limits;
use transcript::play;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The last bytes double as settings, so that the corpus stays plain HTTP.
    let setting = |back| {
        input
            .iter()
            .nth_back(back)
            .map_or(0, |&byte| usize::from(byte))
    };
    let tight = Limits {
        max_head_bytes: setting(0),
        max_target_bytes: setting(1) % 32,
        max_headers: setting(2) % 8,
        max_body_bytes: setting(3) as u64 % 32,
        ..Limits::default()
    };
    for limits in [Limits::default(), tight] {
        let whole = play(input, [], &limits);
        assert_eq!(play(input, iter::repeat(1), &limits), whole);
        let uneven = input.iter().rev().map(|&byte| usize::from(byte % 64));
        assert_eq!(play(input, uneven, &limits), whole);
    }
});
