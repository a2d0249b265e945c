//! What criterion cannot show: the memory of a million waiters, and how late a sleep ends.
//!
//! `cargo bench -p bide-benches --bench waiters` needs Linux and 6 GB of free memory.

mod tasks;

use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use bide_rt::{WaitList, sleep, with_deadline};

use crate::tasks::{Stack, runtime};

const WAITERS: usize = 1_000_000;

const MEASUREMENTS: [fn(); 4] = [
    || park_a_million(Stack::Private, 0),
    || park_a_million(Stack::Packed, 0),
    || park_a_million(Stack::Packed, 20),
    time_sleeps,
];

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    if let [flag, nth] = &arguments[..]
        && flag == "--only"
    {
        MEASUREMENTS[nth.parse::<usize>().unwrap()]();
    } else if arguments.iter().any(|argument| argument == "--bench") {
        // A process each, so that none reuses what another freed.
        for nth in 0..MEASUREMENTS.len() {
            let mut child = Command::new(env::current_exe().unwrap());
            assert!(
                child
                    .args(["--only", &nth.to_string()])
                    .status()
                    .unwrap()
                    .success()
            );
        }
    }
}

/// Each waiter is a long poll: on a wait list, under a deadline, `calls` deep.
fn park_a_million(stack: Stack, calls: usize) {
    let (runtime, list) = (runtime(), WaitList::new());
    let before = memory();
    for _ in 0..WAITERS {
        let list = list.clone();
        stack.start(&runtime, move || {
            with_deadline(Duration::from_secs(600), || wait_under(calls, &list))
        });
    }
    let each = (memory() - before) / WAITERS;
    let frames = runtime.stats().deepest_stack;
    let mappings = fs::read_to_string("/proc/self/maps")
        .unwrap()
        .lines()
        .count();

    assert_eq!(list.wake_all(()), WAITERS);
    while runtime.run_ready() {}
    let quiet = Duration::from_secs(1);
    loop {
        let start = Instant::now();
        runtime.poll(Some(quiet), |_| {}).unwrap();
        if start.elapsed() >= quiet {
            break;
        }
    }
    let kept = memory().saturating_sub(before) / WAITERS;
    println!(
        "{stack:?}, {calls} calls deep: {each} B a waiter ({frames} B of frames), \
         {mappings} mappings, {kept} B a waiter kept afterwards"
    );
}

#[inline(never)]
fn wait_under(calls: usize, list: &WaitList<()>) {
    match calls {
        0 => list.wait().unwrap(),
        _ => wait_under(calls - 1, list),
    }
    // Keeps the recursion from becoming a loop.
    black_box(());
}

/// Resident anonymous memory and page tables, in bytes.
fn memory() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let lines = status
        .lines()
        .filter(|line| line.starts_with("RssAnon") || line.starts_with("VmPTE"));
    let kilobytes = lines.map(|line| {
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<usize>()
            .unwrap()
    });
    kilobytes.sum::<usize>() * 1024
}

fn time_sleeps() {
    let one_sleep = |nth: u64| {
        // Requests arrive at any point within a tick.
        thread::sleep(Duration::from_micros(nth * 37 % 1_000));
        let start = Instant::now();
        sleep(Duration::from_millis(10)).unwrap();
        start.elapsed()
    };
    let mut times: Vec<_> = runtime().block_on(move || (0..1_000).map(one_sleep).collect());
    times.sort();
    let [least, median, p99] = [0, 499, 989].map(|rank| times[rank]);
    println!("A 10 ms sleep: least {least:.2?}, median {median:.2?}, p99 {p99:.2?}");
}
