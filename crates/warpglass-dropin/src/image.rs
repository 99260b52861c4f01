//! Finds the PTX in whatever a program gives as code: text, a fat binary, or a host object file.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};
use warpglass_ptx::fatbin::{self, Damaged, Entry, Form};
use warpglass_vm::profile;

use crate::boundary::{Failure, Result, misuse, unsupported};
use crate::code::{FILE_NOT_FOUND, INVALID_IMAGE};
use crate::pointer::{In, Text};

const SM: u32 = profile::COMPUTE_CAPABILITY.0 * 10 + profile::COMPUTE_CAPABILITY.1;
const ELF: &[u8] = b"\x7fELF";
const ARCHIVE: &[u8] = b"!<arch>\n";
const WRAPPER: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();

/// `__fatBinC_Wrapper_t`, of the toolkit's `fatbinary_section.h`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    binary: In<u8>,
    /// In version 2, the fat binaries that nvlink made `binary` from, up to a null pointer.
    inputs: In<In<u8>>,
}

/// The code of one source file, or why it cannot be had.
pub type Unit = Result<String>;

fn damaged(cause: impl ToString) -> Failure {
    misuse(INVALID_IMAGE, cause.to_string())
        .help("build it again, and read the file whole, as binary")
}

impl From<Damaged> for Failure {
    fn from(cause: Damaged) -> Self {
        damaged(cause)
    }
}

fn machine_code() -> Failure {
    unsupported("cubins, which are machine code")
        .help("give PTX or a fat binary that has some: `nvcc -ptx` or `-fatbin`, with `-lineinfo`")
}

fn no_ptx(entries: &[Entry<'_>]) -> Failure {
    let describe = |entry: &Entry<'_>| match entry.form {
        Form::Ptx => format!("PTX for {}", entry.target),
        Form::LinkTime => format!("LTO-IR for {}", entry.target),
        Form::MachineCode | Form::Other => format!("machine code for {}", entry.target),
    };
    let mut held: Vec<_> = entries.iter().take(32).map(describe).collect();
    held.dedup();
    let held = if held.is_empty() { "nothing".into() } else { held.join(", ") };
    unsupported(format_args!("code with no PTX for sm_{SM} or older; this has only {held}"))
        .help(format!("add `-gencode arch=compute_{SM},code=compute_{SM}` to nvcc's options"))
}

fn choose(entries: &[Entry<'_>]) -> Unit {
    Ok(fatbin::best_ptx(entries, SM).ok_or_else(|| no_ptx(entries))?.text()?)
}

fn fat_binary(start: &In<u8>) -> Result<Vec<Entry<'_>>> {
    let length = fatbin::length(start.bytes(fatbin::HEADER as u64)?)?;
    Ok(fatbin::read(start.bytes(length)?)?.0)
}

/// Links what went into a program that was built with `-rdc`.
fn linked(inputs: In<In<u8>>) -> Result<String> {
    let (mut texts, mut lacking) = (Vec::new(), None);
    for index in 0.. {
        let input = inputs.nth(index)?;
        if input.is_null() {
            break;
        }
        // NVIDIA's device library has none. A kernel that calls into it is refused when launched.
        let entries = fat_binary(&input)?;
        match fatbin::best_ptx(&entries, SM) {
            Some(entry) => texts.push(entry.text()?),
            None => _ = lacking.get_or_insert_with(|| no_ptx(&entries)),
        }
    }
    match texts.is_empty() {
        true => Err(lacking.unwrap_or_else(|| no_ptx(&[]))),
        false => Ok(warpglass_ptx::link(texts.iter().map(String::as_str))),
    }
}

/// The PTX of an image whose length is not given.
pub fn at(start: In<u8>) -> Result<String> {
    // None of the magic numbers has a zero in it, so this much can be read of any image.
    let text = start.as_text();
    match text.bytes()? {
        head if head.starts_with(&fatbin::MAGIC) => choose(&fat_binary(&start)?),
        head if head.starts_with(&WRAPPER) => match start.cast::<Wrapper>().get()? {
            Wrapper { version: 2, inputs, .. } => linked(inputs),
            Wrapper { binary, .. } => choose(&fat_binary(&binary)?),
        },
        head => in_bytes(head),
    }
}

/// The PTX of text or of a fat binary.
pub fn in_bytes(image: &[u8]) -> Result<String> {
    if image.starts_with(ELF) {
        return Err(machine_code());
    }
    if image.starts_with(&fatbin::MAGIC) {
        return choose(&fatbin::read(image)?.0);
    }
    let text = image.strip_prefix("\u{feff}".as_bytes()).inspect(|_| {
        misuse(INVALID_IMAGE, "the PTX starts with a byte order mark, which a real driver refuses")
            .help("save it as UTF-8 without one")
            .warning()
            .report();
    });
    Ok(String::from_utf8_lossy(text.unwrap_or(image)).into())
}

pub fn read_file(path: Text) -> Result<Vec<u8>> {
    // One byte more than the parser takes, so that it is the one to refuse an endless file.
    const MOST: u64 = warpglass_ptx::MAX_TEXT as u64 + 1;
    let mut image = Vec::new();
    // No finding: programs try one path after another.
    std::fs::File::open(OsStr::from_bytes(path.bytes()?))
        .and_then(|file| file.take(MOST).read_to_end(&mut image))
        .map_err(|_| FILE_NOT_FOUND)?;
    Ok(image)
}

pub fn in_file(path: Text) -> Result<String> {
    in_bytes(&read_file(path)?)
}

/// The entries of each fat binary in an object file that `nvcc -dc` made.
fn in_object(bytes: &[u8]) -> Result<Vec<Vec<Entry<'_>>>> {
    const CUDA_MACHINE: [u8; 2] = [190, 0];
    if bytes.get(18..20) == Some(&CUDA_MACHINE) {
        return Err(machine_code());
    }
    let (file, mut binaries) = (object::File::parse(bytes).map_err(damaged)?, Vec::new());
    for section in file.sections().filter(|section| section.name() == Ok("__nv_relfatbin")) {
        let mut rest = section.data().map_err(damaged)?;
        while rest.starts_with(&fatbin::MAGIC) {
            let (entries, after) = fatbin::read(rest)?;
            binaries.push(entries);
            rest = after;
        }
    }
    Ok(binaries)
}

/// Whether this is LTO-IR, or a container that has that and no PTX.
pub fn is_for_link_time(bytes: &[u8]) -> bool {
    const LTO_IR: [u8; 4] = 0x7f4e_43ed_u32.to_le_bytes();
    let binaries = match fatbin::read(bytes) {
        Ok((entries, _)) => vec![entries],
        Err(_) => in_object(bytes).unwrap_or_default(),
    };
    let needs_it = |entries: &Vec<Entry<'_>>| {
        fatbin::best_ptx(entries, SM).is_none()
            && entries.iter().any(|it| it.form == Form::LinkTime)
    };
    bytes.starts_with(&LTO_IR) || binaries.iter().any(needs_it)
}

/// What a linker is given.
pub enum Input {
    /// Each of these must have PTX.
    Code(Vec<Unit>),
    /// Those that have PTX are all linked, needed or not, as the real driver does.
    Archive(Vec<Unit>),
}

/// Goes by the bytes and not by what the caller says they are, as a cubin made here is PTX.
pub fn input(bytes: &[u8]) -> Result<Input> {
    let of_object =
        |bytes| -> Result<Vec<_>> { Ok(in_object(bytes)?.iter().map(|it| choose(it)).collect()) };
    if !bytes.starts_with(ARCHIVE) {
        let units = if bytes.starts_with(ELF) { of_object(bytes)? } else { vec![in_bytes(bytes)] };
        return Ok(Input::Code(units));
    }
    let mut units = Vec::new();
    for member in ArchiveFile::parse(bytes).map_err(damaged)?.members() {
        let member = member.and_then(|member| member.data(bytes)).map_err(damaged)?;
        if member.starts_with(ELF) {
            units.extend(of_object(member).unwrap_or_else(|failure| vec![Err(failure)]));
        }
    }
    Ok(Input::Archive(units))
}
