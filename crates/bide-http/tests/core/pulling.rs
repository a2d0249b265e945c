//! A thunk that pulls its own body.

use std::io::{self, BufRead, Read};

use bide_http::testing::{Call, Client, Closed, Host};
use bide_http::{
    Answer, Request, Response, Server, StatusCode, consume_whole, handler, sleep, with_deadline,
};

use crate::support::*;

fn pull(req: &Request<'_>) -> String {
    match req.body().next_piece() {
        Ok(Some(piece)) => String::from_utf8_lossy(&piece).into_owned(),
        Ok(None) => "end".to_owned(),
        Err(error) => format!("{error:?}"),
    }
}

/// A response that lists what three pulls gave.
fn three_pulls(req: &Request<'_>) -> Response {
    Response::text([pull(req), pull(req), pull(req)].join(" "))
}

#[test]
fn pulls_give_pieces_that_are_not_empty_and_then_the_end_as_often_as_asked() {
    for stack in Stack::each() {
        let client = send(&stack.host(three_pulls), CHUNKED);
        for part in ["3\r\n", "one", "\r\n0\r\n", "\r\n"] {
            client.send(part);
        }
        assert_eq!(client.reply().text(), "one end end");
    }
}

#[test]
fn with_no_body_the_end_comes_at_once() {
    for stack in Stack::each() {
        let host = stack.host(|req| with_deadline(ms(0), || three_pulls(req)));
        assert_eq!(host.get("/").text(), "end end end");
    }
}

#[test]
fn lines_and_copy_work_on_a_body() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            let mut out = req
                .body()
                .lines()
                .next()
                .unwrap()?
                .to_uppercase()
                .into_bytes();
            io::copy(&mut req.body(), &mut out)?;
            Ok(Response::bytes(out))
        });
        let client = send(&host, upload(11));
        for part in ["o", "ne\ntw", "o\nend"] {
            client.send(part);
        }
        assert_eq!(client.reply().text(), "ONEtwo\nend");
    }
}

#[test]
fn a_thunk_that_a_thunk_returns_goes_on_where_it_left_off() {
    for stack in Stack::each() {
        let host = stack.host(move |req| {
            req.body().read_exact(&mut [0; 3])?;
            Ok(stack.awaiting(three_pulls))
        });
        assert_eq!(
            host.fetch(Call::post("/").body("onetwo")).text(),
            "two end end"
        );
    }
}

#[test]
fn anywhere_else_a_pull_is_an_error() {
    let refused = |host: Host| {
        assert_eq!(
            host.fetch(Call::post("/").body("one")).text(),
            ["NotInThunk"; 3].join(" ")
        );
    };
    refused(Host::new(handler(three_pulls)));
    for stack in Stack::each() {
        refused(stack.host(|_| consume_whole(|req, _| three_pulls(req))));
        refused(stack.host(|req| Answer::plainly(|| three_pulls(req))));
        refused(stack.host(|req| {
            Answer::from(Response::text("")).map(req, |req, response| *response = three_pulls(req))
        }));
    }
}

#[test]
fn pulling_drives_the_socket_and_one_read_is_the_most_that_is_buffered() {
    const READ: usize = 64 << 10;
    for stack in Stack::each() {
        let host = stack.host(|req| {
            let mut whole = Vec::new();
            loop {
                sleep(secs(1))?;
                match req.body().next_piece()? {
                    Some(piece) => whole.extend(piece),
                    None => return Ok(Response::bytes(whole)),
                }
            }
        });
        let client = send(&host, upload(8 * READ));
        client.send(pattern(8 * READ));
        for pulls in 0..=8 {
            assert_eq!(
                (client.unread_by_server(), host.counters().waiting),
                ((8 - pulls) * READ, 1)
            );
            host.advance(secs(1));
        }
        assert_eq!(client.reply().body(), pattern(8 * READ));
    }
}

#[test]
fn continue_goes_out_with_the_first_pull_and_only_then() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            let _unused = req.body();
            sleep(secs(1))?;
            Ok(three_pulls(req))
        });
        let client = send(&host, expecting(6));
        assert_eq!(client.read_all(), b"");
        host.advance(secs(1));
        assert_eq!(client.reply().status(), 100);
        client.send("one");
        client.send("two");
        assert_eq!(client.reply().text(), "one two end");
    }
}

#[test]
fn a_thunk_that_never_pulls_sends_no_continue_and_closes() {
    for stack in Stack::each() {
        let client = send(
            &stack.host(|_| Response::new(StatusCode::UNAUTHORIZED)),
            expecting(6),
        );
        assert_eq!(
            (client.reply().status().as_u16(), client.closed()),
            (401, Some(Closed::Half))
        );
    }
}

#[test]
fn the_first_pull_fixes_the_cap_and_a_different_one_later_is_an_error() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            let pulls = [9, 8, 9].map(|cap| req.body().with_cap(cap).next_piece());
            Response::text(format!("{pulls:?}"))
        });
        let reply = host.fetch(Call::post("/").body("one"));
        assert_eq!(
            reply.text(),
            r#"[Ok(Some(b"one")), Err(CapChanged), Ok(None)]"#
        );
    }
}

#[test]
fn a_cap_stays_within_the_servers() {
    for stack in Stack::each() {
        let host = stack.host_with(Server::new().max_body_bytes(3), |req| {
            Ok(Response::bytes(req.body().read_whole(100)?))
        });
        assert_eq!(
            send(&host, format!("{CHUNKED}4\r\nfour\r\n0\r\n\r\n"))
                .reply()
                .status(),
            413
        );
    }
}

#[test]
fn a_declared_length_over_the_cap_fails_before_any_continue() {
    for stack in Stack::each() {
        let host = stack.host(|req| Ok(Response::bytes(req.body().read_whole(3)?)));
        assert_eq!(host.fetch(expecting(4)).status(), 413);
    }
}

/// What follows a good chunk, the failure that it brings under a cap of 3, and its status.
fn failures() -> [(String, &'static str, u16); 4] {
    [
        ("1\r\n!\r\n0\r\n\r\n".to_owned(), "BodyTooLarge", 413),
        ("zz\r\n".to_owned(), "InvalidChunkSize", 400),
        (String::new(), "BodyStalled", 408),
        (
            format!("0\r\n{}\r\n", "a: b\r\n".repeat(101)),
            "TooManyTrailers",
            431,
        ),
    ]
}

#[test]
fn a_failed_body_gives_its_good_pieces_and_then_fails_every_pull() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            req.limit_body(3);
            three_pulls(req)
        });
        for (rest, refusal, _) in failures() {
            let client = send(&host, format!("{CHUNKED}3\r\none\r\n{rest}"));
            host.advance(secs(60));
            let reply = client.reply();
            assert_eq!(
                reply.text(),
                format!("one BodyFailed({refusal}) BodyFailed({refusal})")
            );
            assert_eq!(
                (reply.status().as_u16(), reply.header("connection")),
                (200, Some("close"))
            );
        }
    }
}

#[test]
fn uncaught_a_failed_body_is_answered_with_its_status_and_no_event() {
    for stack in Stack::each() {
        let host = stack.host(|req| Ok(Response::bytes(req.body().read_whole(3)?)));
        for (rest, _, status) in failures() {
            let client = send(&host, format!("{CHUNKED}3\r\none\r\n{rest}"));
            host.advance(secs(60));
            let reply = client.reply();
            assert_eq!(
                (reply.status().as_u16(), reply.header("connection")),
                (status, Some("close"))
            );
        }
        assert_eq!(host.events(), NONE);
    }
}

#[test]
fn a_client_that_goes_mid_body_fails_every_pull_from_then_on() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = stack.host(move |req| {
            (0..3).for_each(|_| notes.say(pull(req)));
            notes.show(sleep(ms(1)));
            Response::text("")
        });
        for start in [
            [upload(4).as_ref(), b"one"].concat(),
            format!("{CHUNKED}3\r\none\r\n0\r\n").into(),
        ] {
            for leave in [Client::half_close, Client::reset] {
                let client = send(&host, &start);
                leave(&client);
                host.advance(ms(1));
                assert_eq!(
                    notes.take(),
                    ["one", "Wait(ClientClosed)", "Wait(ClientClosed)", "Ok(())"]
                );
            }
        }
    }
}

#[test]
fn a_whole_body_with_a_fin_behind_it_can_be_pulled_to_its_end() {
    for stack in Stack::each() {
        let client = stack
            .host(|req| Ok(Response::bytes(req.body().read_whole(1 << 20)?)))
            .connect();
        client.send_and_half_close(Call::post("/").body(pattern(500_000)));
        assert_eq!(client.reply().body(), pattern(500_000));
    }
}

#[test]
fn a_response_in_the_middle_of_the_body_is_sent_at_once_and_closes_in_stages() {
    for stack in Stack::each() {
        let client = send(&stack.host(|req| Response::text(pull(req))), upload(100));
        client.send("one");
        assert_eq!(
            (client.reply().text(), client.closed()),
            ("one", Some(Closed::Half))
        );
    }
}

#[test]
fn inside_an_expired_deadline_data_at_hand_is_given_and_nothing_is_lost() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            let inside = with_deadline(ms(0), || [pull(req), pull(req)]);
            Response::text(format!("{} {}", inside.join(" "), pull(req)))
        });
        let client = send(&host, [upload(6).as_ref(), b"one"].concat());
        client.send("two");
        assert_eq!(client.reply().text(), "one Wait(DeadlinePassed) two");
    }
}

#[test]
fn read_whole_can_be_repeated_after_a_deadline() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            with_deadline(secs(1), || req.body().read_whole(9)).unwrap_err();
            Ok(Response::bytes(req.body().read_whole(9)?))
        });
        let client = send(&host, upload(9));
        client.send("one");
        client.send("two");
        host.advance(secs(1));
        client.send("end");
        assert_eq!(client.reply().text(), "onetwoend");
    }
}
