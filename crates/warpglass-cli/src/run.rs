//! `warpglass run`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::{Args, ValueEnum};
use tempfile::TempDir;

use crate::collector::Collector;
use crate::supervise::Supervisor;
use crate::{Failure, libraries, say};

const ERROR_FOUND: u8 = 86;
const UNSUPPORTED: u8 = 87;

#[derive(Args)]
#[command(after_help = "Exit status: 86 if an error was found, 87 if something was unsupported, \
                        else the program's own.")]
pub struct Options {
    /// Which checks to make [default: all]
    #[arg(long, value_enum)]
    checks: Option<Checks>,
    /// Chooses the order in which warps and blocks take turns
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many host threads may run kernels [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Write the findings to FILE as JSON Lines
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The program to run, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Checks {
    /// Every check
    All,
    /// Bounds, alignment and use after free only
    Bounds,
}

/// Runs the program to its end, and returns the status to exit with.
pub fn run(options: Options) -> Result<u8, Failure> {
    // First of all, so that every later thread inherits its signal mask.
    let supervisor = Supervisor::new();
    let scratch = scratch_folder()?;
    let socket = scratch.path().join("findings");
    let collector = Collector::start(&socket, options.report.as_deref())?;
    let stand_in = libraries::unpack_stand_in(scratch.path())?;
    let nvrtc = libraries::link_nvrtc(scratch.path());

    let program = &options.command[0];
    let mut command = Command::new(program);
    command.args(&options.command[1..]).env("WARPGLASS_RUN", &socket);
    // A preloaded library answers every later request for its soname, even from a program with an
    // RPATH. The search paths serve `libcuda.so`, at run time and for `cc -lcuda`.
    let preload = stand_in.join(libraries::SONAME);
    extend(&mut command, "LD_PRELOAD", None, Some(&preload));
    extend(&mut command, "LD_LIBRARY_PATH", Some(&stand_in), nvrtc.as_deref());
    extend(&mut command, "LIBRARY_PATH", None, Some(&stand_in));
    let checks = options.checks.and_then(|checks| checks.to_possible_value());
    let settings = [
        ("WARPGLASS_CHECKS", checks.map(|checks| checks.get_name().to_owned())),
        ("WARPGLASS_SEED", options.seed.map(|seed| seed.to_string())),
        ("WARPGLASS_THREADS", options.threads.map(|threads| threads.to_string())),
    ];
    command.envs(settings.into_iter().filter_map(|(name, value)| Some((name, value?))));

    let status = supervisor.run(command).map_err(|error| cannot_start(program, &error))?;
    let tally = collector.finish()?;
    // A guess, so it is kept out of logs.
    if status != 0 && nvrtc.is_none() && io::stderr().is_terminal() {
        say("warpglass: if the program needs NVRTC (libnvrtc.so), run `warpglass setup` first");
    }
    Ok(match (tally.errors, tally.unsupported) {
        (0, 0) => status,
        (0, _) => UNSUPPORTED,
        _ => ERROR_FOUND,
    })
}

/// A private folder whose path suits both the loader and a socket's address.
fn scratch_folder() -> Result<TempDir, Failure> {
    let make = |parent: &Path| tempfile::Builder::new().prefix("warpglass-").tempdir_in(parent);
    Some(env::temp_dir())
        .filter(|parent| libraries::suits_loader(parent) && parent.as_os_str().len() < 72)
        .and_then(|parent| make(&parent).ok())
        .map_or_else(|| make(Path::new("/tmp")), Ok)
        .map_err(|error| {
            Failure::new(
                format!("cannot make a temporary folder: {error}"),
                "set TMPDIR to a folder that you can write to, with a short path and no spaces",
            )
        })
}

/// Adds entries around what a colon-separated variable already holds.
fn extend(command: &mut Command, name: &str, first: Option<&Path>, last: Option<&Path>) {
    // An empty entry would mean the current folder.
    let inherited = env::var_os(name).filter(|value| !value.is_empty());
    let parts = [first.map(Path::as_os_str), inherited.as_deref(), last.map(Path::as_os_str)];
    command.env(name, parts.into_iter().flatten().collect::<Vec<_>>().join(OsStr::new(":")));
}

/// Uses the statuses that a shell would.
fn cannot_start(program: &OsStr, error: &io::Error) -> Failure {
    let is_here = Path::new(program).is_file();
    let has_slash = program.as_encoded_bytes().contains(&b'/');
    let (status, cure) = match error.kind() {
        ErrorKind::NotFound if is_here && has_slash => (126, "check its `#!` line or its loader"),
        ErrorKind::NotFound if is_here => (127, "to run the file in this folder, put `./` first"),
        ErrorKind::NotFound => (127, "check its spelling, and PATH"),
        _ => (
            126,
            "give an executable file; put a script's interpreter first, as in `python3 app.py`",
        ),
    };
    Failure { status, ..Failure::new(format!("cannot run {program:?}: {error}"), cure) }
}
