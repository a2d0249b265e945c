//! The `zstd` coding.

use std::io;

use zstd_safe::zstd_sys::ZSTD_EndDirective;
use zstd_safe::{CCtx, CParameter, InBuffer, OutBuffer};

use super::encoder::{Codec, Coding, Effort, Step};

/// A window of 128 KiB in place of the usual 2 MiB. A stream's buffers and tables shrink with it.
const WINDOW_BITS: u32 = 17;
const TABLE_BITS: u32 = 16;

pub(super) const CODING: Coding = Coding {
    name: "zstd",
    new_codec: |effort| {
        let level = match effort {
            Effort::Fast => 1,
            Effort::Balanced => 3,
            Effort::Thorough => 7,
        };
        let mut context = CCtx::create();
        for parameter in [
            CParameter::CompressionLevel(level),
            CParameter::WindowLog(WINDOW_BITS),
            CParameter::HashLog(TABLE_BITS),
            CParameter::ChainLog(TABLE_BITS),
        ] {
            context
                .set_parameter(parameter)
                .expect("the parameter is in range");
        }
        Box::new(context)
    },
};

impl Codec for CCtx<'static> {
    fn encode(&mut self, input: &[u8], step: Step, output: &mut Vec<u8>) -> io::Result<()> {
        let directive = match step {
            Step::Continue => ZSTD_EndDirective::ZSTD_e_continue,
            Step::Flush => ZSTD_EndDirective::ZSTD_e_flush,
            Step::Finish => ZSTD_EndDirective::ZSTD_e_end,
        };
        let mut source = InBuffer::around(input);
        loop {
            output.reserve(4096);
            let end = output.len();
            let sink = &mut OutBuffer::around_pos(output, end);
            let unwritten = self
                .compress_stream2(sink, &mut source, directive)
                .map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))?;
            if source.pos() == input.len() && (step == Step::Continue || unwritten == 0) {
                return Ok(());
            }
        }
    }
}
