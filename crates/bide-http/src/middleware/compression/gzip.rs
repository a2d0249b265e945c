//! The `gzip` coding.

use std::io;

use flate2::{Compress, FlushCompress, Status};

use super::encoder::{Codec, Coding, Effort, Step};

const WINDOW_BITS: u8 = 15;

pub(super) const CODING: Coding = Coding {
    name: "gzip",
    new_codec: |effort| {
        let level = flate2::Compression::new(match effort {
            Effort::Fast => 1,
            Effort::Balanced => 4,
            Effort::Thorough => 7,
        });
        Box::new(Compress::new_gzip(level, WINDOW_BITS))
    },
};

impl Codec for Compress {
    fn encode(&mut self, mut input: &[u8], step: Step, output: &mut Vec<u8>) -> io::Result<()> {
        let flush = match step {
            Step::Continue => FlushCompress::None,
            Step::Flush => FlushCompress::Sync,
            Step::Finish => FlushCompress::Finish,
        };
        loop {
            output.reserve(4096);
            let before = self.total_in();
            let status = self.compress_vec(input, output, flush)?;
            input = &input[(self.total_in() - before) as usize..];
            if status == Status::StreamEnd {
                self.reset();
                return Ok(());
            }
            // zlib has said all that it has to say only when it leaves room unused.
            if step != Step::Finish && input.is_empty() && output.len() < output.capacity() {
                return Ok(());
            }
        }
    }
}
