//! One connection's turn: read, let the dialogue work, write, and keep its one alarm.

use std::io::ErrorKind;
use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;

use bide_proto::{Date, Millis, Timeout};
use bide_rt::embed::Alarm;

use super::allowance::Allowance;
use super::dialogue::{Dialogue, Need, Supply, Turn};
use super::input::{Input, Leftover};
use super::output::{Output, Stop};
use super::transport::{Readiness, Transport};
use crate::link::{Link, Phase, Presence, Shared};
use crate::{Error, Event, Handler, Outcome};

const READ_BUFFER_BYTES: usize = 64 * 1024;

/// What one connection may do before the others get their turns.
const READS_A_TURN: usize = 4;
const WRITTEN_BYTES_A_TURN: usize = 2 << 20;

/// What the loop has one of, and lends to each connection for its turn.
pub(super) struct Workbench<'h> {
    handler: Box<dyn Handler + 'h>,
    pub(super) date: Date,
    read_buffer: Box<[u8]>,
    output: Output,
}

impl<'h> Workbench<'h> {
    pub(super) fn new(handler: Box<dyn Handler + 'h>, date: Date) -> Self {
        Self {
            handler,
            date,
            read_buffer: vec![0; READ_BUFFER_BYTES].into(),
            output: Output::default(),
        }
    }
}

pub(super) struct Connection<T> {
    transport: T,
    dialogue: Dialogue,
    leftover: Option<Box<Leftover>>,
    unwritten: Option<Box<Output>>,
    /// Set for no later than the next deadline. A deadline that moves later leaves it alone, so
    /// that a request costs no work in the timer wheel.
    alarm: Option<Alarm>,
    alarm_at: Millis,
    pub(super) token: u32,
    supply: Supply,
    writable: bool,
    broken: bool,
    /// The sending side is shut, and input is being discarded.
    lingering: bool,
}

/// `Break` closes the connection, and says for whose reasons.
type Flow<T = ()> = ControlFlow<Presence, T>;

impl<T: Transport> Connection<T> {
    pub(super) fn new(transport: T, link: Rc<Link>, token: u32) -> Self {
        Self {
            transport,
            dialogue: Dialogue::new(link),
            leftover: None,
            unwritten: None,
            alarm: None,
            alarm_at: Millis::MAX,
            token,
            supply: Supply::Dry,
            writable: true,
            broken: false,
            lingering: false,
        }
    }

    pub(super) fn wake(&self) {
        self.dialogue.link.wake();
    }

    #[inline]
    pub(super) fn signal(&mut self, readiness: Readiness) {
        if (readiness.readable || readiness.half_closed) && self.supply == Supply::Dry {
            self.supply = Supply::Readable;
        }
        if readiness.readable && self.dialogue.machine.is_idle() && self.leftover.is_none() {
            self.dialogue.link.announced.set(true);
        }
        if readiness.half_closed {
            self.dialogue
                .link
                .presence
                .update(|presence| presence.max(Presence::HalfClosed));
        }
        self.writable |= readiness.writable;
        self.broken |= readiness.broken;
        self.wake();
    }

    pub(super) fn ring(&mut self) {
        self.alarm_at = Millis::MAX;
        // The kernel signals only when much of its buffer is free, so a slow reader may have made
        // room unannounced. Try, before calling it stalled.
        self.writable = true;
        self.wake();
    }

    /// Takes a turn. After `Break`, the connection is to be dropped.
    pub(super) fn advance(
        &mut self,
        shared: &Shared,
        bench: &mut Workbench<'_>,
    ) -> ControlFlow<()> {
        self.dialogue.link.dequeue();
        let mut unwritten = self.unwritten.take();
        let mut turn = Turn {
            shared,
            handler: &*bench.handler,
            date: &bench.date,
            now: shared.runtime.now(),
            output: unwritten.as_deref_mut().unwrap_or(&mut bench.output),
            supply: self.supply,
            writable: self.writable,
            calls: Allowance::default(),
        };
        // Handlers' panics are caught where they are called. This is for one in a `Drop`.
        let worked = Error::catch(|| self.work(&mut turn, &mut bench.read_buffer));
        if let Break(presence) = worked.unwrap_or_else(|panic| self.report(&panic)) {
            if let Err(panic) = Error::catch(|| self.close(presence, turn.output)) {
                let _ = self.report(&panic);
                *turn.output = Output::default();
            }
            return Break(());
        }
        (self.supply, self.writable) = (turn.supply, turn.writable);
        if !turn.output.is_empty() {
            self.unwritten = Some(match unwritten {
                Some(mut own) => {
                    own.compact();
                    own
                }
                None => Box::new(bench.output.detach()),
            });
        }
        Continue(())
    }

    fn work(&mut self, turn: &mut Turn<'_>, buffer: &mut [u8]) -> Flow {
        let phase = turn.shared.phase.get();
        if self.broken {
            return Break(Presence::Left);
        } else if phase == Phase::Stopped {
            return Break(if self.lingering {
                Presence::Left
            } else {
                Presence::Cut
            });
        }
        let winding_up = phase >= Phase::ClosingIdle;
        let was_resting = winding_up && self.dialogue.machine.is_idle() && turn.output.is_empty();
        if !self.lingering && self.converse(turn, buffer)? {
            if winding_up && self.is_idle(turn) {
                if was_resting {
                    return self.close_idle();
                }
                // A response that began before the drain has only just left.
                self.dialogue.machine.close();
            }
            if self.dialogue.machine.is_closing() {
                self.begin_linger(turn)?;
            }
        }
        if self.lingering {
            self.discard(turn, buffer)?;
        }
        self.mind_deadline(turn)
    }

    /// Reads and writes for as long as the dialogue gets somewhere. True if all output is written.
    fn converse(&mut self, turn: &mut Turn<'_>, buffer: &mut [u8]) -> Flow<bool> {
        let mut input = Input::new(buffer, self.leftover.take());
        let mut reads = READS_A_TURN;
        let mut write_budget = WRITTEN_BYTES_A_TURN;
        let flushed = loop {
            let mut unconsumed = input.bytes();
            let need = self.dialogue.step(&mut unconsumed, turn);
            input.keep(unconsumed.len());
            match need {
                Need::Input if turn.supply == Supply::Readable && reads > 0 => {
                    reads -= 1;
                    self.read(&mut input, turn)?;
                    continue;
                }
                Need::Input if turn.supply == Supply::Readable => self.wake(),
                Need::AnotherTurn => self.wake(),
                Need::Input | Need::Flush | Need::Nothing => {}
                Need::Reset(Outcome::ClientClosed) => {
                    self.transport.reset();
                    return Break(Presence::Left);
                }
                Need::Reset(_) => {
                    // The responses before this one were whole, and deserve their chance.
                    self.flush(turn, &mut write_budget, false)?;
                    return Break(Presence::Cut);
                }
            }
            let flushed =
                self.flush(turn, &mut write_budget, self.dialogue.machine.is_closing())?;
            if !flushed || need != Need::Flush {
                break flushed;
            }
        };
        self.leftover = input.into_leftover();
        Continue(flushed)
    }

    fn read(&mut self, input: &mut Input<'_>, turn: &mut Turn<'_>) -> Flow {
        let presence = &self.dialogue.link.presence;
        match input.fill(|buffer| self.transport.read(buffer)) {
            Ok(0) => {
                turn.supply = Supply::Ended;
                presence.set(Presence::HalfClosed);
            }
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Break(Presence::Left),
            _ if self.transport.has_more() => {}
            // A short read saves the one that would only say so. But a FIN that came with these
            // bytes will not be signalled again, and has to be read.
            Ok(..READ_BUFFER_BYTES) if presence.get() == Presence::Open => {
                turn.supply = Supply::Dry
            }
            Ok(_) => {}
            Err(_) => turn.supply = Supply::Dry,
        }
        Continue(())
    }

    /// True if nothing is left to write.
    fn flush(&mut self, turn: &mut Turn<'_>, budget: &mut usize, then_fin: bool) -> Flow<bool> {
        let link = &self.dialogue.link;
        let before = *budget;
        let outcome = if turn.writable {
            let written = turn
                .output
                .flush(&mut self.transport, link, budget, then_fin);
            written.and_then(|()| self.transport.flush().map_err(Stop::Transport))
        } else {
            Err(Stop::Transport(ErrorKind::WouldBlock.into()))
        };
        self.dialogue.machine.wrote(
            self.transport.take_sent().unwrap_or(before - *budget),
            outcome.is_err(),
            turn.now,
            &turn.shared.limits,
        );
        match outcome {
            Ok(()) => return Continue(true),
            Err(Stop::Transport(error)) if error.kind() == ErrorKind::WouldBlock => {
                turn.writable = false
            }
            Err(Stop::Transport(_)) => return Break(Presence::Left),
            Err(Stop::Budget) => link.wake(),
            Err(Stop::Disk) => self.dialogue.machine.excuse_client(turn.now),
            Err(Stop::File(error)) => {
                link.shared()
                    .observer
                    .emit(&Event::SendFailed { error: &error });
                turn.output.abandon(link, Outcome::Failed);
                self.dialogue.machine.close();
                link.wake();
            }
        }
        Continue(false)
    }

    fn is_idle(&self, turn: &Turn<'_>) -> bool {
        self.dialogue.machine.is_idle()
            && self.leftover.is_none()
            && turn.supply != Supply::Readable
    }

    fn close_idle(&mut self) -> Flow {
        // This is for TLS to say goodbye. The close that follows is the same if it fails.
        let _ = self.transport.shut_down();
        Break(Presence::Left)
    }

    /// Closing with input unread would reset the connection, and could destroy the response on
    /// its way. So shut the sending side, and discard until the client closes or time is up.
    fn begin_linger(&mut self, turn: &mut Turn<'_>) -> Flow {
        let machine = &mut self.dialogue.machine;
        match self.transport.shut_down() {
            Ok(()) => {
                machine.linger(turn.now);
                self.lingering = true;
                self.leftover = None;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                turn.writable = false;
                machine.wrote(0, true, turn.now, &turn.shared.limits);
            }
            Err(_) => return Break(Presence::Left),
        }
        Continue(())
    }

    fn discard(&mut self, turn: &mut Turn<'_>, buffer: &mut [u8]) -> Flow {
        let mut input = Input::new(buffer, None);
        for _ in 0..READS_A_TURN {
            match turn.supply {
                Supply::Readable => self.read(&mut input, turn)?,
                Supply::Dry => return Continue(()),
                Supply::Ended => return Break(Presence::Left),
            }
            input.keep(0);
        }
        self.wake();
        Continue(())
    }

    /// Comes last in a turn, so that a client is not blamed for a loop that was slow to read it.
    fn mind_deadline(&mut self, turn: &mut Turn<'_>) -> Flow {
        let deadline = self.dialogue.deadline();
        let shared = turn.shared;
        if deadline <= turn.now {
            match self.dialogue.machine.expire(turn.now, &shared.limits) {
                Some(Timeout::Idle) => return self.close_idle(),
                Some(Timeout::Linger) => return Break(Presence::Left),
                Some(Timeout::Write) => return Break(Presence::Cut),
                Some(Timeout::Refused(refusal)) => self.dialogue.refuse(refusal, turn),
                None => {}
            }
            self.wake();
        } else if deadline < self.alarm_at {
            let slot = self.token as usize % super::MAX_CONNECTIONS;
            if let Some(later) = self
                .alarm
                .replace(shared.runtime.set_alarm(deadline, slot as u64))
            {
                shared.runtime.cancel_alarm(later);
            }
            self.alarm_at = deadline;
        }
        Continue(())
    }

    fn close(&mut self, presence: Presence, output: &mut Output) {
        let link = self.dialogue.link.clone();
        link.presence.set(presence);
        if presence == Presence::Cut {
            self.transport.reset();
        }
        if let Some(alarm) = self.alarm {
            link.shared().runtime.cancel_alarm(alarm);
        }
        let unanswered = self.dialogue.hang_up(output);
        output.abandon(&link, Outcome::unfinished_on(&link));
        // Its hooks come after those of the requests before it.
        drop(unanswered);
    }

    #[cold]
    fn report(&self, panic: &Error) -> Flow {
        let message = &format!("a handler's value, being dropped, {panic}");
        self.dialogue
            .link
            .shared()
            .observer
            .emit(&Event::TaskFailed { message });
        Break(Presence::Cut)
    }
}
