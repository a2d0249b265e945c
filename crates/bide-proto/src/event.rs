//! What a connection tells its driver.

use crate::{Fields, Head, Refusal};

/// What [`Connection::receive`](crate::Connection::receive) found in the input.
#[derive(Clone, Copy, Debug)]
pub enum Event<'b> {
    /// Nothing more can be said until more input arrives.
    NeedMore,
    /// A request begins. `Data` and `End` follow only if it has a body.
    Head(Head<'b>),
    /// Some of the body, or of a tunnel's input. Never empty.
    Data(&'b [u8]),
    /// The body has ended, with these trailers.
    End(Fields<'b>),
    /// Nothing is read until the response ends; or ever again, if the connection is to close.
    Paused,
}

/// Which deadline [`Connection::expire`](crate::Connection::expire) found to have passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeout {
    /// No request had begun: close without a word.
    Idle,
    /// A head or a body was too slow: answer with the refusal's status.
    Refused(Refusal),
    /// The client is not taking its response: close at once.
    Write,
    /// The client has had its time to read the last response: close at once.
    Linger,
}
