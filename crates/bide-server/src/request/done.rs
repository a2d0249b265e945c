//! Hooks that learn how a request ended.

use bide_rt::embed::without_waits;
use http::StatusCode;

use crate::link::{Link, Presence};
use crate::{Error, Event, Request};

/// How a request ended, as told to a [response-done hook](Request::on_done).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Done {
    /// Whether the response got out.
    pub outcome: Outcome,
    /// The response's status, if it came to a response.
    pub status: Option<StatusCode>,
    /// The bytes of the response's body that were handed to the kernel. For a chunked body that
    /// was cut short, it is low by the framing of the chunks that were queued and not sent.
    pub bytes_sent: u64,
}

/// Whether a response got out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// All of it was handed to the kernel, whatever its status.
    Written,
    /// The client closed first.
    ClientClosed,
    /// The server gave up: the body failed, the client stopped reading, or a drain ran out.
    Failed,
}

impl Outcome {
    /// What became of a response that its connection did not carry to the end.
    pub(crate) fn unfinished_on(link: &Link) -> Self {
        match link.presence.get() {
            Presence::Cut => Self::Failed,
            _ => Self::ClientClosed,
        }
    }
}

impl Request<'_> {
    /// Has `hook` called exactly once, when the response is written or never will be.
    ///
    /// The newest hook is called first. Hooks run on the loop and cannot wait.
    pub fn on_done(&self, hook: impl FnOnce(&Done) + 'static) {
        let older = self.state.hooks.take();
        self.state.hooks.set(Hooks(Some(Box::new(Node {
            hook: Box::new(hook),
            older,
        }))));
    }
}

/// A request's hooks, newest first.
#[derive(Default)]
pub(crate) struct Hooks(Option<Box<Node>>);

struct Node {
    hook: Box<dyn FnOnce(&Done)>,
    older: Hooks,
}

impl Hooks {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn run(mut self, done: &Done, link: &Link) {
        while let Some(node) = self.0 {
            let Node { hook, older } = *node;
            self = older;
            if let Err(panic) = without_waits(|| Error::catch(|| hook(done))) {
                let message = &format!("a response-done hook {panic}");
                link.shared().observer.emit(&Event::TaskFailed { message });
            }
        }
    }

    pub(crate) fn run_unanswered(self, link: &Link) {
        self.run(
            &Done {
                outcome: Outcome::unfinished_on(link),
                status: None,
                bytes_sent: 0,
            },
            link,
        );
    }
}
