//! The `CUjit_option`s of a load or a link. Those that tune machine code have no effect here.

use std::time::Instant;

use crate::boundary::{Result, require, unsupported};
use crate::pointer::{In, Out};

const WALL_TIME: u32 = 2;
const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;
const GLOBAL_SYMBOL_COUNT: u32 = 19;
const LAST: u32 = 35;

#[derive(Clone, Copy)]
pub struct JitOptions {
    pub count: u32,
    pub keys: In<u32>,
    pub values: Out<usize>,
}

/// The options that are results. Unlike the keys, their places last as long as a link does.
#[derive(Default)]
pub struct JitResults {
    info: Option<Log>,
    errors: Option<Log>,
    milliseconds: Option<Out<f32>>,
}

/// Two options: a buffer, then its size, which is replaced by the length written.
struct Log {
    buffer: Out<u8>,
    room: usize,
    length: Out<usize>,
}

impl JitOptions {
    pub const NONE: Self = Self { count: 0, keys: In::NOTHING, values: Out::NOWHERE };

    /// Where the value of an option is.
    fn slot(&self, key: u32) -> Option<Out<usize>> {
        let index =
            (0..self.count as usize).find(|&at| self.keys.nth(at).is_ok_and(|k| k == key))?;
        Some(self.values.at(index))
    }

    fn log(&self, key: u32) -> Option<Log> {
        let (buffer, length) = (self.slot(key)?.as_input().cast().get().ok()?, self.slot(key + 1)?);
        Some(Log { buffer, room: length.as_input().get().ok()? as u32 as usize, length })
    }

    pub fn check(&self) -> Result<JitResults> {
        for index in 0..self.count as usize {
            self.values.required()?;
            require(self.keys.nth(index)? <= LAST, "CUDA 13.5 has no such JIT option")?;
        }
        if let Some(1..) =
            self.slot(GLOBAL_SYMBOL_COUNT).map(|slot| slot.as_input().get()).transpose()?
        {
            return Err(unsupported("binding a module's symbols to host addresses"));
        }
        let milliseconds = self.slot(WALL_TIME).map(Out::cast);
        Ok(JitResults { info: self.log(INFO_LOG), errors: self.log(ERROR_LOG), milliseconds })
    }
}

impl JitResults {
    /// Fills them in, for work that began at `start`.
    pub fn give(&self, start: Instant, errors: &str) {
        for (log, text) in [(&self.info, ""), (&self.errors, errors)] {
            if let Some(Log { buffer, room, length }) = log {
                length.offer(buffer.set_text(*room, text).unwrap_or(0));
            }
        }
        self.milliseconds.inspect(|out| out.offer(start.elapsed().as_secs_f32() * 1e3));
    }
}
