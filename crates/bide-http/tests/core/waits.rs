//! Each wait, deadlines and scopes, as a request meets them.

use std::cell::RefCell;
use std::hint::black_box;
use std::net::IpAddr;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use bide_http::testing::{Call, Host};
use bide_http::{
    BlockingError, ResolveError, Response, Resume, Server, WaitError, WaitList, around_waits,
    blocking, handler, hold, now, resolve, sleep, wait, with_deadline,
};

use crate::support::*;

type Handles = &'static RefCell<Vec<Resume<&'static str>>>;

/// A host whose requests wait up to ten seconds for a text.
fn polling(stack: Stack) -> (Host, Handles) {
    let handles: Handles = shared(RefCell::default());
    let host = stack.host(move |_| {
        let text = with_deadline(secs(10), || {
            wait(|resume| handles.borrow_mut().push(resume))
        });
        Ok(Response::text(text?))
    });
    (host, handles)
}

#[test]
fn a_wait_gives_the_first_value_and_later_ones_are_only_logged() {
    for stack in Stack::each() {
        let (host, handles) = polling(stack);
        let client = send(&host, Call::get("/"));
        let resume = handles.take().remove(0);
        assert!(resume.is_waiting());
        resume.clone().resume("first");
        assert!(!resume.is_waiting());
        resume.resume("second");
        assert_eq!(client.reply().text(), "first");
        assert_eq!(host.events(), ["late-resume await"]);
    }
}

#[test]
fn a_wait_can_be_resumed_from_inside_register() {
    for stack in Stack::each() {
        let host = stack.host(|_| Ok(Response::text(wait(|resume| resume.resume("at once"))?)));
        assert_eq!(host.get("/").text(), "at once");
    }
}

#[test]
fn a_resume_after_a_deadline_or_a_close_has_no_effect_but_its_event() {
    for stack in Stack::each() {
        let (host, handles) = polling(stack);
        let client = send(&host, pipeline(&["/", "/"]));
        send(&host, Call::get("/")).reset();
        let over = handles.take();
        host.advance(secs(10));
        assert_eq!(client.reply().status(), 504);
        for resume in over {
            assert!(!resume.is_waiting());
            resume.resume("late");
        }
        assert!(client.try_reply().is_none());
        assert_eq!(host.events(), ["late-resume await"; 2]);
    }
}

#[test]
fn dropping_every_handle_is_an_error_and_no_leak() {
    for stack in Stack::each() {
        let (host, handles) = polling(stack);
        let client = send(&host, Call::get("/"));
        drop(handles.take());
        assert_eq!(
            (client.reply().status().as_u16(), host.counters().waiting),
            (500, 0)
        );
        assert_eq!(
            host.events(),
            ["handler-failed GET /: every resume handle was dropped unused"]
        );
    }
}

#[test]
fn a_resume_queues_the_waiter_and_never_runs_it_inside_the_caller() {
    for stack in Stack::each() {
        let (notes, list) = (Notes::new(), shared(WaitList::new()));
        let host = stack.host(move |req| {
            match req.path() {
                "/wait" => list.wait()?,
                _ => drop(list.wake_all(())),
            }
            notes.say(req.path());
            Ok(Response::text(""))
        });
        let _waiter = send(&host, Call::get("/wait"));
        host.get("/wake");
        assert_eq!(notes.take(), ["/wake", "/wait"]);
    }
}

#[test]
fn a_sleep_is_never_early() {
    for stack in Stack::each() {
        let host = stack.host(|_| {
            let start = now();
            sleep(Duration::from_micros(1500))?;
            Ok(Response::text(format!("{:?}", now() - start)))
        });
        let client = send(&host, Call::get("/"));
        host.advance(secs(1));
        assert_eq!(client.reply().text(), "2ms");
    }
}

#[test]
fn a_plain_handler_that_waits_gets_an_error_which_let_out_is_a_500() {
    let host = Host::new(handler(|req| {
        match req.path() {
            "/sleep" => sleep(ms(1))?,
            "/wait" => wait(|resume| resume.resume(()))?,
            "/resolve" => drop(resolve("example.test")?),
            _ => blocking(|| ())?,
        }
        Ok(Response::text(""))
    }));
    for path in ["/sleep", "/wait", "/resolve", "/blocking"] {
        assert_eq!(host.get(path).status(), 500);
        let event = host.events().remove(0);
        assert!(
            event.starts_with("handler-failed") && event.contains("cannot wait here"),
            "{event}"
        );
    }
}

#[test]
fn a_parked_request_delays_only_later_ones_on_its_own_connection() {
    for stack in Stack::each() {
        let host = Host::new(handler(move |req| match req.path() {
            "/park" => stack.awaiting(|_| Ok(sleep(secs(1)).map(|()| Response::text(""))?)),
            path => Response::text(path).into(),
        }));
        let client = send(&host, pipeline(&["/before", "/park", "/after"]));
        assert_eq!(
            (client.reply().text(), client.read_all()),
            ("/before", vec![])
        );
        assert_eq!(host.get("/other").text(), "/other");
    }
}

#[test]
fn a_thunk_may_return_any_answer() {
    for (outer, inner) in
        Stack::each().flat_map(|outer| Stack::each().map(move |inner| (outer, inner)))
    {
        let host = outer.host(move |_| {
            sleep(ms(1))?;
            Ok(inner.awaiting(|_| {
                sleep(ms(1))?;
                Ok(hold(|_, responder| {
                    responder.respond(Response::text("end"))
                }))
            }))
        });
        let client = send(&host, Call::get("/"));
        host.advance(ms(2));
        assert_eq!(client.reply().text(), "end");
    }
}

/// Waits `depth` calls down, with a local in each frame.
fn descend(depth: u64, delay: Duration) -> Result<u64, WaitError> {
    let local = black_box([depth; 16]);
    let below = match depth {
        0 => sleep(delay).map(|()| 0)?,
        _ => descend(depth - 1, delay)?,
    };
    Ok(below + black_box(&local).iter().sum::<u64>() / 16)
}

#[test]
fn locals_and_borrows_of_the_request_survive_among_both_kinds_of_stack() {
    let host = Host::new(handler(|req| {
        let n: u64 = req.header("n").unwrap().parse().unwrap();
        [Stack::Private, Stack::Packed, Stack::Packed][n as usize % 3].awaiting(move |req| {
            let borrowed = req.header("n").unwrap();
            let sum = descend(n, ms(n * 7 % 13))? + descend(n / 2, ms(n % 5))?;
            Ok(Response::text(format!("{borrowed} {sum}")))
        })
    }));
    let clients: Vec<_> = (0..60)
        .map(|n| send(&host, Call::get("/").header("n", n.to_string())))
        .collect();
    host.advance(secs(1));
    for (n, client) in clients.iter().enumerate() {
        let sum = (0..=n).chain(0..=n / 2).sum::<usize>();
        assert_eq!(client.reply().text(), format!("{n} {sum}"));
    }
}

fn resolving(stack: Stack) -> Host {
    stack.host(|req| {
        let found = with_deadline(secs(1), || resolve(&req.path()[1..]));
        Ok(Response::text(match found {
            Err(error @ ResolveError::Wait(_)) => return Err(error.into()),
            Err(error) => error.reason().to_owned(),
            Ok(addresses) => format!("{addresses:?}"),
        }))
    })
}

#[test]
fn resolve_gives_the_resolvers_addresses_in_order_or_its_reason() {
    for stack in Stack::each() {
        let host = resolving(stack);
        let (known, unknown) = (
            send(&host, Call::get("/known")),
            send(&host, Call::get("/unknown")),
        );
        assert_eq!(host.lookups(), ["known", "unknown"]);
        let addresses = ["192.0.2.9", "::1"].map(|text| text.parse::<IpAddr>().unwrap());
        host.answer_lookup("unknown", Err(ResolveError::NoName));
        host.answer_lookup("known", Ok(addresses.to_vec()));
        assert_eq!(
            [known.reply().text(), unknown.reply().text()],
            ["[192.0.2.9, ::1]", "EAI_NONAME"]
        );
    }
}

#[test]
fn an_empty_or_overlong_name_is_invalid_and_never_looked_up() {
    for stack in Stack::each() {
        let host = resolving(stack);
        for name in [String::new(), "a".repeat(300)] {
            assert_eq!(host.get(&format!("/{name}")).text(), "invalid-name");
        }
        assert_eq!(host.lookups(), NONE);
    }
}

#[test]
fn an_abandoned_lookup_is_a_late_resume_and_a_stuck_one_holds_up_no_drain() {
    for stack in Stack::each() {
        let host = resolving(stack);
        let clients = ["/late", "/stuck"].map(|path| send(&host, Call::get(path)));
        host.advance(secs(1));
        assert!(clients.iter().all(|client| client.reply().status() == 504));
        host.answer_lookup("late", Err(ResolveError::Again));
        assert_eq!(host.events(), ["late-resume resolve"]);
        host.drain();
        assert!(host.is_drained());
    }
}

#[test]
fn blocking_gives_the_value_of_another_thread_or_its_panic_as_an_error() {
    for stack in Stack::each() {
        let host = stack.host(|_| {
            assert_ne!(blocking(|| thread::current().id())?, thread::current().id());
            assert!(matches!(
                blocking(|| panic!("boom")),
                Err::<(), _>(BlockingError::Panicked)
            ));
            Ok(Response::text("both"))
        });
        assert_eq!(host.get("/").text(), "both");
    }
}

#[test]
fn a_full_blocking_queue_makes_callers_wait_and_an_abandoned_job_never_runs() {
    for stack in Stack::each() {
        let gate = shared(Barrier::new(2));
        let ran = shared(std::sync::Mutex::new(Vec::new()));
        let settings = Server::new().blocking_threads(1).blocking_queue(1);
        let host = stack.host_with(settings, move |req| {
            let path = req.path().to_owned();
            blocking(move || {
                if path == "/stuck" {
                    gate.wait();
                    gate.wait();
                }
                ran.lock().unwrap().push(path);
            })?;
            Ok(Response::text(""))
        });
        host.await_blocking_jobs(false);
        let _stuck = send(&host, Call::get("/stuck"));
        gate.wait();
        let (queued, last) = (
            send(&host, Call::get("/queued")),
            send(&host, Call::get("/last")),
        );
        assert_eq!(host.counters().waiting, 3);
        queued.reset();
        gate.wait();
        host.await_blocking_jobs(true);
        assert_eq!(last.reply().status(), 200);
        assert_eq!(*ran.lock().unwrap(), ["/stuck", "/last"]);
    }
}

#[test]
fn a_deadline_fails_the_pending_wait_and_all_further_ones_inside_it() {
    for stack in Stack::each() {
        let host = stack.host(|_| {
            let inside = with_deadline(secs(1), || [sleep(secs(2)), sleep(ms(0))]);
            Response::text(format!("{inside:?} {:?}", sleep(secs(1))))
        });
        let client = send(&host, Call::get("/"));
        host.advance(secs(2));
        assert_eq!(
            client.reply().text(),
            "[Err(DeadlinePassed), Err(DeadlinePassed)] Ok(())"
        );
    }
}

#[test]
fn deadlines_nest_and_the_earliest_applies() {
    for stack in Stack::each() {
        let host = stack.host(|_| {
            let start = now();
            let until_failure = |limit| {
                with_deadline(limit, || sleep(Duration::MAX)).unwrap_err();
                now() - start
            };
            let times = with_deadline(secs(5), || [secs(1), Duration::MAX].map(until_failure));
            Response::text(format!(
                "{times:?} {}",
                with_deadline(ms(0), || "code runs on")
            ))
        });
        let client = send(&host, Call::get("/"));
        host.advance(secs(5));
        assert_eq!(client.reply().text(), "[1s, 5s] code runs on");
    }
}

#[test]
fn around_waits_leaves_innermost_first_and_enters_outermost_first_for_pulls_too() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = stack.host(move |req| {
            let inner = || {
                around_waits(
                    || notes.say("+b"),
                    || notes.say("-b"),
                    || req.body().read_whole(1),
                )
            };
            Ok(Response::bytes(around_waits(
                || notes.say("+a"),
                || notes.say("-a"),
                inner,
            )?))
        });
        let client = send(&host, upload(1));
        assert_eq!(notes.take(), ["-b", "-a"]);
        client.send("x");
        assert_eq!(notes.take(), ["+a", "+b"]);
    }
}
