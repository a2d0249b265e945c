//! Puts mixed load on the reference server, and checks that its memory and descriptors come back.
//!
//! `soak [SECONDS]` (600 if absent) starts the `reference` that was built beside it, on loopback.
//! It needs Linux, for `/proc`.

use std::io::Read;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use bide_http::testing::Call;
use bide_tests::{Client, Process, eventually};

const CLIENTS: u64 = 8;
/// The first part of the run fills pools and starts threads, and is the baseline for the rest.
const WARM_UP: Duration = Duration::from_secs(15);
/// Long enough for spare stacks to be given back.
const REST: Duration = Duration::from_secs(3);
/// What the allocator may keep beyond the baseline. A leak of one byte a request would exceed it.
const SLACK_KIB: u64 = 512;

/// What a process holds while nobody is connected.
#[derive(Debug)]
struct Holdings {
    memory_kib: u64,
    descriptors: usize,
}

fn main() {
    let seconds = env::args()
        .nth(1)
        .map_or(600, |text| text.parse().expect("a number of seconds"));
    let program = env::current_exe().unwrap().with_file_name("reference");
    let root = env!("CARGO_MANIFEST_DIR");
    let server = Process::start(program, "", &["--layers", "--gzip", "--root", root]);
    println!("at the start: {:?}", holdings(&server));

    load(&server, WARM_UP);
    let (before, requests_before) = (holdings(&server), server.counter("requests"));
    println!("warmed up:    {before:?}");
    load(&server, Duration::from_secs(seconds));
    let after = holdings(&server);
    println!("at the end:   {after:?}");
    println!(
        "{} requests in {seconds} s",
        server.counter("requests") - requests_before
    );

    let [written, closed, failed, entered] =
        server.counters(["written", "client_closed", "failed", "layer_requests"]);
    // The request that asks for the counters has entered the layers, and is not yet done.
    assert_eq!(written + closed + failed + 1, entered, "done hooks");
    assert_eq!(after.descriptors, before.descriptors, "descriptors");
    assert!(after.memory_kib <= before.memory_kib + SLACK_KIB, "memory");
}

fn holdings(server: &Process) -> Holdings {
    wake(&mut server.connect());
    eventually("all have gone", || {
        server.counter("connections") == 1 && server.counter("waiting") == 0
    });
    thread::sleep(REST);
    let status = fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
    let kib = |name| -> u64 {
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap();
        line.trim_end_matches("kB").trim().parse().unwrap()
    };
    let descriptors = fs::read_dir(format!("/proc/{}/fd", server.id()))
        .unwrap()
        .count();
    Holdings {
        memory_kib: kib("RssAnon:") + kib("VmPTE:"),
        descriptors,
    }
}

fn load(server: &Process, time: Duration) {
    let (address, end) = (server.address(), Instant::now() + time);
    thread::scope(|scope| {
        for seed in 1..=CLIENTS {
            scope.spawn(move || {
                let mut state = seed;
                while Instant::now() < end {
                    state = state
                        .wrapping_mul(6_364_136_223_846_793_005)
                        .wrapping_add(1);
                    visit(Client::connect(address), (state >> 33) as usize);
                }
            });
        }
    });
}

/// One connection's life: a few good requests, and then one of many ways to leave.
fn visit(mut client: Client, dice: usize) {
    const GOOD: [&str; 9] = [
        "/plaintext",
        "/users/%C3%A9",
        "/sleep/1",
        "/packed/sleep/1",
        "/blocking/0",
        "/resolve/localhost",
        "/stream/100000",
        "/static/Cargo.toml",
        "/bytes/20000",
    ];
    for target in GOOD.iter().cycle().skip(dice % 9).take(dice / 9 % 12) {
        client.send(
            Call::get(target).header("accept-encoding", ["gzip", "identity"][dice / 1000 % 2]),
        );
        assert_eq!(client.reply().status(), 200, "{target}");
    }
    match dice / 108 % 12 {
        0 => wake(&mut client),
        1 => {
            client.send(Call::post("/count").body(vec![0; dice % 300_000]));
            assert_eq!(client.reply().text(), (dice % 300_000).to_string());
        }
        2 => {
            client.send("GET / HTTP/1.1\nbare line feed\n\n");
            assert_eq!(client.reply().status(), 400);
        }
        3 => {
            client.send(Call::get("/stream/100000000"));
            client.stream.read_exact(&mut [0; 1000]).unwrap();
        }
        4 => client.send(Call::post("/count").header("content-length", "1000")),
        5 => client.send("GET /half"),
        6 => assert_eq!(
            client.get(["/misuse", "/missing"][dice % 2]).status(),
            [500, 404][dice % 2]
        ),
        way => {
            let target = [
                "/wait",
                "/hold",
                "/events",
                "/sleep/60000",
                "/packed/sleep/60000",
            ][way - 7];
            client.send(Call::get(target));
            thread::sleep(Duration::from_millis(1));
        }
    }
    if (dice / 7).is_multiple_of(2) {
        client.reset();
    }
}

fn wake(client: &mut Client) {
    client.send(Call::post("/wake").body("news"));
    assert_eq!(client.reply().status(), 200);
}
