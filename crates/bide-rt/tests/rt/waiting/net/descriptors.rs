use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use bide_rt::net::{wait_readable, wait_writable};
use bide_rt::with_deadline;

use super::{STACK, pair};
use crate::host::{Host, ms};

#[test]
fn a_pipe_wakes_all_of_its_waiters_for_data_or_its_end() {
    for is_written in [true, false] {
        let (host, (reader, writer)) = (Host::new(STACK), io::pipe().unwrap());
        let reader = Rc::new(reader);
        let tasks = [reader.clone(), reader].map(|pipe| host.start(move || wait_readable(&pipe)));
        host.settle();
        assert_eq!(host.runtime.tasks(), 2);
        let _kept_open = is_written.then_some(writer).inspect(|mut writer| {
            writer.write_all(b"x").unwrap();
        });
        tasks.iter().for_each(|task| host.finish(task).unwrap());
    }
}

#[test]
fn a_full_socket_turns_writable_when_it_is_read() {
    let (host, (mut near, mut far)) = (Host::new(STACK), UnixStream::pair().unwrap());
    near.set_nonblocking(true).unwrap();
    let held = std::iter::from_fn(|| near.write(&[0; 4096]).ok()).sum();
    let task = host.start(move || wait_writable(&near));
    host.settle();
    assert!(task.result().is_none());
    far.read_exact(&mut vec![0; held]).unwrap();
    host.finish(&task).unwrap();
}

#[test]
fn a_descriptor_that_the_loop_watches_can_be_awaited_again_and_again() {
    let host = Host::new(STACK);
    let (near, mut far) = pair(&host);
    let task = host.start(move || {
        let timed_out = with_deadline(ms(1), || wait_readable(&near));
        [timed_out, wait_readable(&near), wait_readable(&near)]
            .map(|waited| waited.map_err(|error| error.kind()))
    });
    host.advance(ms(1));
    far.write_all(b"x").unwrap();
    let expected = [Err(ErrorKind::TimedOut), Ok(()), Ok(())];
    assert_eq!(host.finish(&task), expected);
}

#[test]
fn a_regular_file_is_always_ready() {
    let host = Host::new(STACK);
    let file = File::open(std::env::current_exe().unwrap()).unwrap();
    let task = host.start(move || wait_readable(&file));
    task.result().unwrap().unwrap();
}
