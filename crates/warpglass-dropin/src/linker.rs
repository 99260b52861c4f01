//! Links PTX, for the driver's linker and for nvJitLink. What they hand out as a cubin is PTX.

use warpglass_ptx as ptx;

use crate::boundary::{Result, misuse};
use crate::code::{INVALID_IMAGE, INVALID_PTX, INVALID_SOURCE};
use crate::image::{self, Input};

#[derive(Default)]
pub struct Linker {
    texts: Vec<String>,
    /// The members of archives that nothing has needed yet.
    spare: Vec<String>,
    /// Whether a member of an archive had no PTX, and so might define anything.
    has_unread: bool,
}

impl Linker {
    /// `name` is for messages.
    pub fn add(&mut self, bytes: &[u8], name: &str) -> Result {
        match image::input(bytes)? {
            Input::Code(units) => {
                let texts = units.into_iter().collect::<Result<Vec<_>>>()?;
                if let Some(error) = texts.iter().find_map(|text| ptx::parse(text).err()) {
                    return Err(misuse(INVALID_PTX, format!("cannot link `{name}`: {error}")));
                }
                self.texts.extend(texts);
            }
            Input::Archive(units) => {
                self.has_unread |= units.iter().any(Result::is_err);
                self.spare.extend(units.into_iter().flatten());
            }
        }
        Ok(())
    }

    /// The functions that the code so far calls for and lacks.
    pub fn declared_only(&self) -> Vec<String> {
        let module =
            ptx::parse(&ptx::link(self.texts.iter().map(String::as_str))).unwrap_or_default();
        let lacking =
            module.functions.into_iter().filter(|it| it.body.is_none() && it.alias.is_none());
        lacking.map(|function| function.name).filter(|name| !is_provided(name)).collect()
    }

    /// The linked text, with a NUL at its end.
    pub fn complete(&mut self) -> Result<Vec<u8>> {
        if self.texts.is_empty() {
            return Err(
                misuse(INVALID_IMAGE, "there is nothing to link").help("add some code first")
            );
        }
        loop {
            let text = ptx::link(self.texts.iter().map(String::as_str));
            let module = ptx::parse(&text).map_err(|error| {
                misuse(INVALID_SOURCE, error.message)
                    .help("link it once, or make it `static` or `inline`")
            })?;
            let mut missing = module.undefined();
            missing.retain(|name| !is_provided(name));
            let helps = |member: &String| {
                ptx::parse(member).is_ok_and(|it| missing.iter().any(|name| it.defines(name)))
            };
            let Some(first) = missing.first() else { return Ok(as_cubin(&text)) };
            match self.spare.iter().position(helps) {
                Some(member) => self.texts.push(self.spare.remove(member)),
                // A kernel that calls it is refused, by name, when it is launched.
                None if self.has_unread => return Ok(as_cubin(&text)),
                None => {
                    return Err(misuse(
                        INVALID_SOURCE,
                        format!("Undefined reference to '{first}'"),
                    )
                    .help("add the code that defines it, compiled with `-rdc=true`"));
                }
            }
        }
    }
}

/// Whether the driver or NVIDIA's device runtime defines this function. The virtual GPU refuses
/// those that it lacks by name.
fn is_provided(name: &str) -> bool {
    warpglass_vm::is_built_in(name) || name.trim_start_matches('_').starts_with("cuda")
}

/// PTX that stands for a cubin, with a NUL at its end.
pub fn as_cubin(text: &str) -> Vec<u8> {
    format!("{}\0", image::like_machine_code(text.trim_end_matches('\0'))).into_bytes()
}
