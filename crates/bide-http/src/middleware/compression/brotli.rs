//! The `br` coding.

use std::io::{self, Write};

use brotli::CompressorWriter;

use super::encoder::{Codec, Coding, Effort, Step};

/// A stream's memory is many times its window, so this is 128 KiB in place of the usual 4 MiB.
const WINDOW_BITS: u32 = 17;

pub(super) const CODING: Coding = Coding {
    name: "br",
    new_codec: |effort| {
        let quality = match effort {
            Effort::Fast => 2,
            Effort::Balanced => 4,
            Effort::Thorough => 6,
        };
        Box::new(Brotli {
            quality,
            writer: None,
        })
    },
};

struct Brotli {
    quality: u32,
    /// The library cannot start a writer over, so each body has a new one.
    writer: Option<CompressorWriter<Vec<u8>>>,
}

impl Codec for Brotli {
    fn encode(&mut self, input: &[u8], step: Step, output: &mut Vec<u8>) -> io::Result<()> {
        let writer = self.writer.get_or_insert_with(|| {
            CompressorWriter::new(Vec::new(), 4096, self.quality, WINDOW_BITS)
        });
        writer.write_all(input)?;
        if step == Step::Flush {
            writer.flush()?;
        }
        output.append(writer.get_mut());
        if let Some(writer) = self.writer.take_if(|_| step == Step::Finish) {
            output.append(&mut writer.finish()?);
        }
        Ok(())
    }
}
