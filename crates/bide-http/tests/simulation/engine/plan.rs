//! What a request will look like, and what its handler will do, read from a script's bytes.

use std::sync::LazyLock;
use std::time::Duration;

/// Any bytes are a script. One that has run out goes on with the first choice of everything.
pub(super) struct Script<'a>(pub(super) &'a [u8]);

impl Script<'_> {
    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.0
            .split_off_first()
            .map_or(0, |&byte| usize::from(byte) % bound)
    }

    pub(super) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub(super) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Few enough values that timers often fall due together.
    pub(super) fn time(&mut self) -> Duration {
        Duration::from_millis(self.pick(&[1, 0, 2, 5, 20, 70]))
    }

    /// Sizes on both sides of the server's buffers.
    pub(super) fn size(&mut self) -> usize {
        self.pick(&[5, 0, 1, 40, 40, 300, 300, 9000, 140_000])
    }

    fn several<T>(&mut self, at_most: usize, one: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.below(at_most + 1)).map(|_| one(self)).collect()
    }
}

/// The bytes of request `id`'s bodies, in both directions.
pub(super) fn content(id: usize, length: usize) -> &'static [u8] {
    static PATTERN: LazyLock<Vec<u8>> = LazyLock::new(|| (0..=250).cycle().take(150_000).collect());
    &PATTERN[id % 251..][..length]
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) upload: Upload,
    pub(super) upload_size: usize,
    pub(super) is_head: bool,
    pub(super) expects_continue: bool,
    closes: bool,
    pub(super) time_limit: Option<Duration>,
    /// Each of these answers with the next, and the last with the ending.
    pub(super) stages: Vec<Stage>,
    pub(super) ending: Ending,
    pub(super) download_size: usize,
    /// What each thunk, and each call of a consumer, producer or writer, does.
    pub(super) acts: Vec<Act>,
    /// Whether an act's error is caught.
    pub(super) catches: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Upload {
    None,
    Sized,
    Chunked,
    Malformed,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Stage {
    Private,
    Packed,
    Settle,
    Hold,
    Consume,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Whole,
    Panic,
    Upgrade,
    Stream {
        writer: bool,
        declared: bool,
        flaw: Option<Flaw>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Flaw {
    Panic,
    /// These two declare a length that is one off.
    TooShort,
    TooLong,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Act {
    pub(super) deed: Deed,
    pub(super) deadline: Option<Duration>,
    pub(super) defers_close: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Deed {
    Sleep(Duration),
    Wait,
    PullOne,
    PullAll,
    ResumeAnother,
}

impl Plan {
    pub(super) fn read(script: &mut Script<'_>) -> Self {
        use Stage::{Consume, Hold, Packed, Private, Settle};
        let upload = match script.below(16) {
            0..8 => Upload::None,
            8..12 => Upload::Sized,
            12..15 => Upload::Chunked,
            _ => Upload::Malformed,
        };
        let stages = [Private, Packed, Packed, Settle, Hold, Consume];
        Self {
            upload,
            upload_size: if upload == Upload::None {
                0
            } else {
                script.size()
            },
            is_head: script.one_in(16),
            expects_continue: upload != Upload::None && script.one_in(4),
            closes: script.one_in(32),
            time_limit: script.one_in(6).then(|| script.time()),
            stages: script.several(3, |script| script.pick(&stages)),
            ending: Ending::read(script),
            download_size: script.size(),
            acts: script.several(2, Act::read),
            catches: script.one_in(2),
        }
    }

    pub(super) fn request(&self, id: usize) -> Vec<u8> {
        let method = if self.is_head { "HEAD" } else { "POST" };
        let mut head = format!("{method} /{id} HTTP/1.1\r\nhost: a\r\n");
        for (applies, lines) in [
            (self.expects_continue, "expect: 100-continue\r\n"),
            (self.closes, "connection: close\r\n"),
            (
                self.ending == Ending::Upgrade,
                "connection: upgrade\r\nupgrade: test\r\n",
            ),
        ] {
            head += if applies { lines } else { "" };
        }
        let body = content(id, self.upload_size);
        let last_chunk = match self.upload {
            Upload::None => return (head + "\r\n").into(),
            Upload::Sized => {
                let head = format!("{head}content-length: {}\r\n\r\n", body.len());
                return [head.as_bytes(), body].concat();
            }
            Upload::Chunked => "0\r\nsum: 1\r\n\r\n",
            Upload::Malformed => "zz\r\n",
        };
        let mut wire = (head + "transfer-encoding: chunked\r\n\r\n").into_bytes();
        for chunk in body.chunks(body.len() / 3 + 1) {
            wire.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        [&wire, last_chunk.as_bytes()].concat()
    }
}

impl Ending {
    fn read(script: &mut Script<'_>) -> Self {
        match script.below(32) {
            0..18 => Self::Whole,
            18..20 => Self::Panic,
            20 => Self::Upgrade,
            _ => Self::Stream {
                writer: script.one_in(2),
                declared: script.one_in(2),
                flaw: script
                    .one_in(5)
                    .then(|| script.pick(&[Flaw::Panic, Flaw::TooShort, Flaw::TooLong])),
            },
        }
    }
}

impl Act {
    fn read(script: &mut Script<'_>) -> Self {
        use Deed::{PullAll, PullOne, ResumeAnother, Sleep, Wait};
        let sleep = Sleep(script.time());
        Self {
            deed: script.pick(&[sleep, sleep, Wait, Wait, PullOne, PullAll, ResumeAnother]),
            deadline: script.one_in(4).then(|| script.time()),
            defers_close: script.one_in(8),
        }
    }
}
