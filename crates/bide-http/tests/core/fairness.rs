//! No connection starves another.

use std::cell::Cell;

use bide_http::testing::{Call, Host};
use bide_http::{
    Answer, Body, Bytes, Request, Responder, Response, consume, handler, hold, wait, with_deadline,
};

use crate::support::*;

/// Counts a hog's work. Its first step releases a bystander on another connection.
#[derive(Default)]
struct Work {
    done: Cell<usize>,
    bystander: Cell<Option<Responder>>,
}

impl Work {
    fn add(&self, amount: usize) -> usize {
        if let Some(bystander) = self.bystander.take() {
            bystander.respond(Response::text(""));
        }
        self.done.update(|done| done + amount);
        self.done.get()
    }
}

/// Shows that the bystander's response is written in the first quarter of the hog's work.
#[track_caller]
fn assert_fair(input: &[u8], hog: impl Fn(&Request<'_>, &'static Work) -> Answer + 'static) {
    let (work, served_at) = (shared(Work::default()), shared(Cell::new(usize::MAX)));
    let host = Host::new(handler(move |req| {
        if req.path() != "/bystander" {
            return hog(req, work);
        }
        req.on_done(move |_| served_at.set(work.done.get()));
        hold(move |_, responder| work.bystander.set(Some(responder)))
    }));
    let bystander = send(&host, Call::get("/bystander"));
    let client = host.connect();
    client.set_window(usize::MAX);
    client.send(input);
    assert_eq!(bystander.reply().status(), 200);
    assert!(
        served_at.get() < work.done.get() / 4,
        "{served_at:?} of {:?}",
        work.done
    );
}

#[test]
fn a_deep_pipeline_shares_the_loop() {
    let respond = |work: &Work| Response::text(work.add(1).to_string());
    let input = pipeline(&["/"; 1000]);
    assert_fair(&input, move |_, work| respond(work).into());
    for stack in Stack::each() {
        assert_fair(&input, move |_, work| {
            stack.awaiting(move |_| respond(work))
        });
    }
}

#[test]
fn a_large_upload_shares_the_loop() {
    let input = Call::post("/").body(vec![0; 4 << 20]);
    assert_fair(input.as_ref(), |_, work| {
        consume(move |_, piece| {
            let more = piece.map(|piece| work.add(piece.len()));
            Ok(more.is_none().then(|| Response::text("")))
        })
    });
    for stack in Stack::each() {
        assert_fair(input.as_ref(), move |_, work| {
            stack.awaiting(move |req| {
                while let Some(piece) = req.body().next_piece()? {
                    work.add(piece.len());
                }
                Ok(Response::text(""))
            })
        });
    }
}

#[test]
fn a_producer_shares_the_loop_whatever_the_size_of_its_pieces() {
    for (size, calls) in [(0, 20_000), (1, 20_000), (1 << 20, 24)] {
        let respond = move |work: &'static Work| {
            let piece = Bytes::from(vec![0; size]);
            Response::bytes(Body::producer(move || {
                Ok((work.add(1) < calls).then(|| piece.clone()))
            }))
        };
        assert_fair(&pipeline(&["/"]), move |_, work| respond(work).into());
        for stack in Stack::each() {
            assert_fair(&pipeline(&["/"]), move |_, work| {
                stack.awaiting(move |_| respond(work))
            });
        }
    }
}

#[test]
fn a_writer_shares_the_loop() {
    assert_fair(&pipeline(&["/"]), |_, work| {
        Response::bytes(Body::writer(move |out| {
            while work.add(1) < 2000 {
                out.write_all(&[0; 1000])?;
            }
            Ok(())
        }))
        .into()
    });
}

#[test]
fn waits_that_end_at_once_share_the_loop() {
    for stack in Stack::each() {
        for limit in [ms(0), secs(1)] {
            assert_fair(&pipeline(&["/"]), move |_, work| {
                stack.awaiting(move |_| {
                    while work.add(1) < 2000 {
                        let _ = with_deadline(limit, || wait(|resume| resume.resume(())));
                    }
                    Response::text("")
                })
            });
        }
    }
}

#[test]
fn a_large_download_shares_the_loop() {
    let notes = Notes::new();
    let work = shared(Work::default());
    let host = Host::new(handler(move |req| {
        let path = req.path().to_owned();
        req.on_done(move |_| notes.say(path));
        if req.path() == "/bystander" {
            return hold(move |_, responder| work.bystander.set(Some(responder)));
        }
        work.add(1);
        Response::bytes(vec![0; 8 << 20]).into()
    }));
    let _bystander = send(&host, Call::get("/bystander"));
    let client = host.connect();
    client.set_window(usize::MAX);
    client.send(Call::get("/download"));
    assert_eq!(notes.take(), ["/bystander", "/download"]);
}
