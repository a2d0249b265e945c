//! Seeded property tests. The fuzz targets check the same properties for longer.

use bide_proto::Limits;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::support::{CHUNKED, Driver, GET, post};
use crate::transcript::play;

const EXTENSIONS: &[&str] = &["", "", ";a", ";a=b", " ; a = \"\\\";\" ;c"];

/// Valid requests, with a few bytes replaced, inserted or removed.
fn damaged_requests() -> impl Strategy<Value = Vec<u8>> {
    let request = select(vec![
        GET.into(),
        "\r\nHEAD http://b:1/x?y HTTP/1.0\r\nConnection: keep-alive\r\nA:\r\n\r\n".into(),
        post("Expect: 100-continue\r\nContent-Length: 3") + "abc",
        format!("{CHUNKED}2;a=\"b\"\r\nab\r\n1\r\nc\r\n0\r\nA: b\r\n\r\n"),
    ]);
    let byte = prop_oneof![select(&b"\r\n \t:;,01"[..]), any::<u8>()];
    let edit = (any::<Index>(), 0..2_usize, proptest::option::of(byte));
    (vec(request, 1..4), vec(edit, 0..3)).prop_map(|(requests, edits)| {
        let mut input = requests.concat().into_bytes();
        for (at, removed, inserted) in edits {
            let at = at.index(input.len());
            input.splice(at..at + removed, inserted);
        }
        input
    })
}

fn limits() -> impl Strategy<Value = Limits> {
    let tight = (0..90_usize, 0..20_usize, 0..5_usize, 0..5_u64).prop_map(|sizes| Limits {
        max_head_bytes: sizes.0,
        max_target_bytes: sizes.1,
        max_headers: sizes.2,
        max_body_bytes: sizes.3,
        ..Limits::default()
    });
    prop_oneof![Just(Limits::default()), tight]
}

fn reads() -> impl Strategy<Value = Vec<usize>> {
    vec(1..40_usize, 0..40)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(9112),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_split_gives_the_same_events(input in damaged_requests(), reads in reads(), limits in limits()) {
        prop_assert_eq!(play(&input, reads, &limits), play(&input, [], &limits));
    }

    #[test]
    fn the_decoder_undoes_an_encoder(
        chunks in vec((vec(any::<u8>(), 1..40), 0..20_usize, select(EXTENSIONS)), 0..6),
        reads in reads(),
    ) {
        let (mut input, mut body) = (Vec::from(CHUNKED), Vec::new());
        for (data, width, extension) in chunks {
            input.extend(format!("{:0width$X}{extension}\r\n", data.len()).bytes());
            input.extend(data.iter().chain(b"\r\n"));
            body.extend(data);
        }
        input.extend(b"0\r\n\r\n");
        let seen = play(&input, reads, &Limits::default());
        prop_assert_eq!((&seen.requests[0].body, seen.requests[0].end), (&body, Some(input.len())));
    }

    #[test]
    fn the_decoder_undoes_the_servers_own_chunks(lengths in vec(0..5000_usize, 0..4)) {
        let mut driver = Driver::after(GET);
        driver.send_head(200, None);
        driver.out = CHUNKED.into();
        let pieces: Vec<_> = lengths.iter().map(|&len| len.to_string().repeat(len / 4)).collect();
        pieces.iter().for_each(|piece| driver.send_piece(piece));
        driver.end();
        let request = &play(&driver.out, [], &driver.limits).requests[0];
        prop_assert_eq!(&request.body, &pieces.concat().into_bytes());
        prop_assert_eq!(request.end, Some(driver.out.len()));
    }
}
