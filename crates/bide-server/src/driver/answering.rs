//! The stages of a request whose answer was not a finished response.
//!
//! ```text
//!           ┌──▶ Coroutine ──┐
//!   Fresh ──┼──▶ Consuming ──┼──▶ Fresh again, with the answer that came of it
//!           ├──▶ Held ───────┘
//!           └──▶ a response: queued whole, or Sending
//! ```

use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;
use std::task::Poll;

use bide_proto::Millis;
use bide_rt::WaitError;
use bide_rt::embed::{Owner, TaskId};

use super::dialogue::{Dialogue, Need, Supply, Turn};
use super::output::Output;
use super::sending::Sending;
use crate::answer::consumer::Consumer;
use crate::answer::hold::Hold;
use crate::answer::packed::start_coroutine;
use crate::answer::{Later, Map, Repr, Work};
use crate::exchange::Exchange;
use crate::link::{Phase, Presence};
use crate::request::inbox::{End, Inbox};
use crate::{Answer, Error, IntoAnswer, Outcome, Response};

/// A response is held back for at most this many reads, none of which waits, in case the rest of
/// the request's body is already in the kernel and the connection can be kept.
const READS_TO_SKIP_BODY: u8 = 4;

pub(super) enum Stage {
    /// The exchange holds an answer that is yet to be taken up.
    Fresh {
        reads_to_skip: u8,
    },
    Coroutine(TaskId),
    Consuming(Box<(Consumer, Option<Map>)>),
    /// The second box keeps every connection's slot small.
    Held(Option<Box<Map>>),
    Sending(Box<Sending>),
}

/// Where a stage leads.
pub(super) enum Next {
    Go(Stage),
    Wait(Stage, Need),
    Done,
}

impl Stage {
    pub(super) const FRESH: Self = Self::Fresh {
        reads_to_skip: READS_TO_SKIP_BODY,
    };

    /// The deadline that the driver has to keep. A coroutine's is kept by the runtime.
    pub(super) fn deadline(&self, exchange: &Exchange) -> Millis {
        let request = exchange.state.deadline().unwrap_or(Millis::MAX);
        match self {
            Self::Consuming(_) => request,
            Self::Held(_) => request.min(Hold(exchange).deadline()),
            Self::Fresh { .. } | Self::Coroutine(_) | Self::Sending(_) => Millis::MAX,
        }
    }

    /// Ends the stage because the connection has closed.
    pub(super) fn hang_up(self, exchange: &Rc<Exchange>, output: &mut Output) {
        let shared = exchange.link.shared();
        match self {
            Self::Coroutine(task) => {
                shared.runtime.interrupt(task);
                exchange.unpark();
            }
            Self::Held(_) => {
                shared.gauges.held.add(-1);
                Hold(exchange).hang_up();
            }
            Self::Sending(sending) => {
                sending.end(exchange, output, Outcome::unfinished_on(&exchange.link))
            }
            Self::Fresh { .. } | Self::Consuming(_) => {}
        }
    }
}

impl Dialogue {
    pub(super) fn resume(
        &mut self,
        exchange: Rc<Exchange>,
        stage: Stage,
        input: &mut &[u8],
        turn: &mut Turn<'_>,
    ) -> ControlFlow<Need> {
        let next = match stage {
            Stage::Fresh { reads_to_skip } => self.take_up(&exchange, reads_to_skip, input, turn),
            Stage::Coroutine(task) => self.mind_coroutine(&exchange, task, input, turn),
            Stage::Consuming(consuming) => self.consume(&exchange, consuming, input, turn),
            Stage::Held(map) => self.mind_hold(&exchange, map, turn),
            Stage::Sending(sending) => self.send_more(&exchange, sending, input, turn),
        };
        let (stage, flow) = match next {
            Next::Go(stage) => (stage, Continue(())),
            Next::Wait(stage, need) => (stage, Break(need)),
            Next::Done => return Continue(()),
        };
        self.current = Some((exchange, stage));
        flow
    }

    fn take_up(
        &mut self,
        exchange: &Rc<Exchange>,
        reads_to_skip: u8,
        input: &mut &[u8],
        turn: &mut Turn<'_>,
    ) -> Next {
        let answer = exchange.answer.take().expect("a fresh stage has an answer");
        if answer.needs_stack() {
            // What is here already must be at hand for a pull that cannot wait.
            self.supply_body(exchange, input, turn);
            return move_to_coroutine(exchange, answer);
        }
        let Later { work, map } = match answer.0 {
            Repr::Ready(response) => {
                return self.respond(exchange, response, reads_to_skip, input, turn);
            }
            Repr::Later(later) => *later,
        };
        let view = exchange.view();
        let req = view.request();
        match work {
            Work::Consume(consumer) => Next::Go(Stage::Consuming(Box::new((consumer, map)))),
            Work::Hold(keep) => {
                turn.shared.gauges.held.add(1);
                Hold::begin(keep, &req, exchange);
                Next::Go(Stage::Held(map.map(Box::new)))
            }
            Work::Plain(code) => {
                // Code that holds and responds in a circle must not keep the loop to itself.
                refresh(exchange, Answer::catching(|| code(&req)), map);
                Next::Wait(Stage::FRESH, Need::AnotherTurn)
            }
            Work::Thunk(_) => unreachable!("a thunk needs a stack"),
        }
    }

    fn mind_coroutine(
        &mut self,
        exchange: &Exchange,
        task: TaskId,
        input: &mut &[u8],
        turn: &mut Turn<'_>,
    ) -> Next {
        // A coroutine that has ended may have left a pull behind, with its stall clock running.
        let need = self.supply_body(exchange, input, turn);
        if !exchange.on_coroutine.get() {
            return Next::Go(Stage::FRESH);
        }
        if self.link.presence.get() != Presence::Open {
            turn.shared.runtime.interrupt(task);
        }
        Next::Wait(Stage::Coroutine(task), need)
    }

    fn consume(
        &mut self,
        exchange: &Rc<Exchange>,
        mut consuming: Box<(Consumer, Option<Map>)>,
        input: &mut &[u8],
        turn: &mut Turn<'_>,
    ) -> Next {
        self.supply_body(exchange, input, turn);
        let mut answer = consuming.0.poll(&exchange.view().request(), exchange);
        if answer.is_pending() {
            let need = self.supply_body(exchange, input, turn);
            let deadline = exchange.state.deadline().unwrap_or(Millis::MAX);
            match self.interruption(deadline, turn) {
                Some(error) => answer = Poll::Ready(Error::from(error).into_answer()),
                None if need == Need::Nothing => return Next::Go(Stage::Consuming(consuming)),
                None => {}
            }
        }
        match answer {
            Poll::Ready(answer) => refresh(exchange, answer, consuming.1),
            Poll::Pending => Next::Wait(Stage::Consuming(consuming), Need::Input),
        }
    }

    fn mind_hold(
        &mut self,
        exchange: &Rc<Exchange>,
        map: Option<Box<Map>>,
        turn: &Turn<'_>,
    ) -> Next {
        let hold = Hold(exchange);
        let answer = if let Poll::Ready(answer) = hold.poll() {
            answer
        } else if exchange.take_close_notice() {
            hold.interrupt(WaitError::ClientClosed)
        } else if let Some(error) = self.interruption(Stage::Held(None).deadline(exchange), turn) {
            hold.interrupt(error)
        } else {
            return Next::Wait(Stage::Held(map), Need::Nothing);
        };
        turn.shared.gauges.held.add(-1);
        refresh(exchange, answer, map.map(|map| *map))
    }

    /// What would end a coroutine's wait now, for a stage that has no coroutine.
    fn interruption(&self, deadline: Millis, turn: &Turn<'_>) -> Option<WaitError> {
        if turn.shared.phase.get() >= Phase::Expired {
            Some(WaitError::Drained)
        } else {
            (deadline <= turn.now).then_some(WaitError::DeadlinePassed)
        }
    }

    /// Keeps the inbox filled from what has been read, and says whether the handler needs more.
    fn supply_body(&mut self, exchange: &Exchange, input: &mut &[u8], turn: &mut Turn<'_>) -> Need {
        self.continue_if_asked(exchange, turn);
        if !self.machine.is_receiving_body() {
            return Need::Nothing;
        }
        self.feed(exchange, End::ClientClosed, input, turn);
        let wanted = exchange.open_inbox().wanted.get();
        self.machine
            .want_body(wanted, turn.now, &turn.shared.limits);
        if wanted { Need::Input } else { Need::Nothing }
    }

    fn continue_if_asked(&mut self, exchange: &Exchange, turn: &mut Turn<'_>) {
        if exchange.inbox().is_some_and(|inbox| inbox.asked.get()) {
            self.machine.send_continue(&mut turn.output.buffer);
        }
    }

    fn respond(
        &mut self,
        exchange: &Rc<Exchange>,
        mut response: Response,
        reads_to_skip: u8,
        input: &mut &[u8],
        turn: &mut Turn<'_>,
    ) -> Next {
        self.continue_if_asked(exchange, turn);
        if exchange.inbox().is_some_and(Inbox::has_failed) {
            response = response.closing();
        } else if !self.skip_body(input, turn)
            && turn.supply == Supply::Readable
            && reads_to_skip > 0
        {
            exchange.answer.set(Some(response.into()));
            return Next::Wait(
                Stage::Fresh {
                    reads_to_skip: reads_to_skip - 1,
                },
                Need::Input,
            );
        }
        exchange.state.lift_deadline();
        if response.is_troubled() {
            response.report(&exchange.view().request());
        }
        if response.is_whole() {
            self.send_whole(response, exchange.state.hooks.take(), input, turn);
            return Next::Done;
        }
        match self.begin_sending(exchange, &mut response, input, turn) {
            Ok(sending) => {
                response.recycle();
                Next::Go(Stage::Sending(sending))
            }
            Err(error) => refresh(exchange, response.overruled_by(error).into(), None),
        }
    }
}

/// Leaves `answer` to be taken up next.
fn refresh(exchange: &Rc<Exchange>, answer: Answer, map: Option<Map>) -> Next {
    let answer = match map {
        Some(_) => answer.inherit(&exchange.view().request(), map),
        None => answer,
    };
    exchange.answer.set(Some(answer));
    Next::Go(Stage::FRESH)
}

fn move_to_coroutine(exchange: &Rc<Exchange>, answer: Answer) -> Next {
    exchange.on_coroutine.set(true);
    match start_coroutine(exchange, answer) {
        Ok(task) => Next::Go(Stage::Coroutine(task)),
        Err(error) => {
            exchange.on_coroutine.set(false);
            // The layers get to change the 503 as they would have the response.
            let map = match exchange.answer.take() {
                Some(Answer(Repr::Later(later))) => later.map,
                _ => None,
            };
            refresh(exchange, Error::from(error).into_answer(), map)
        }
    }
}
