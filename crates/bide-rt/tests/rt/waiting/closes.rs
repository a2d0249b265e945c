use bide_rt::WaitError::{ClientClosed, DeadlinePassed};
use bide_rt::{defer_close, sleep, wait, wait_remote, with_deadline};

use super::STACK;
use crate::host::{HOUR, Host, Log, ms};

#[test]
fn a_close_ends_the_pending_wait_and_no_further_one() {
    let host = Host::new(STACK);
    let task = host.start(|| [sleep(HOUR), sleep(ms(1))]);
    host.close(&task);
    host.settle();
    host.runtime.interrupt(task.id);
    host.advance(ms(1));
    assert_eq!(task.result(), Some([Err(ClientClosed), Ok(())]));
    assert_eq!(host.runtime.next_timer(), None);
}

#[test]
fn a_close_after_the_value_goes_to_the_next_wait() {
    let (host, (locals, local), (remotes, remote)) = (Host::new(STACK), Log::pair(), Log::pair());
    let tasks = [
        host.start(move || [wait(|resume| local.push(resume)), sleep(HOUR)]),
        host.start(move || [wait_remote(|resume| remote.push(resume)), sleep(HOUR)]),
    ];
    locals.pop().resume(());
    remotes.pop().resume(());
    tasks.iter().for_each(|task| host.close(task));
    host.settle();
    assert_eq!(
        tasks.map(|task| task.result()),
        [Some([Ok(()), Err(ClientClosed)]); 2]
    );
}

#[test]
fn a_deferred_close_comes_after_the_scope() {
    let host = Host::new(STACK);
    let task = host.start(|| {
        let [slept, limited] = defer_close(|| [sleep(ms(1)), with_deadline(ms(1), || sleep(HOUR))]);
        [slept, limited, sleep(HOUR)]
    });
    let other = host.start(|| sleep(HOUR));
    host.close(&task);
    host.close(&other);
    host.advance(ms(1));
    host.advance(ms(1));
    assert_eq!(
        task.result(),
        Some([Ok(()), Err(DeadlinePassed), Err(ClientClosed)])
    );
    assert_eq!(other.result(), Some(Err(ClientClosed)));
}

#[test]
fn a_notice_that_one_task_leaves_goes_to_the_requests_next() {
    let host = Host::new(STACK);
    let first = host.start(|| defer_close(|| sleep(ms(1))));
    host.close(&first);
    host.advance(ms(1));
    let second = host
        .try_start(first.request.clone(), || sleep(HOUR))
        .unwrap();
    assert_eq!(second.result(), Some(Err(ClientClosed)));
}

#[test]
fn an_ended_tasks_id_does_not_reach_its_successor() {
    let host = Host::new(STACK);
    let ended = host.start(|| ());
    let successor = host.start(|| sleep(ms(1)));
    successor.request.closed.set(true);
    host.runtime.interrupt(ended.id);
    host.advance(ms(1));
    assert_eq!(successor.result(), Some(Ok(())));
}
