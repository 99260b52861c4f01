//! `warpglass run`.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, IsTerminal};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};
use tempfile::TempDir;
use warpglass::finding::Suppressions;

use crate::collector::{Collector, counted};
use crate::environment::Environment;
use crate::nvcc::Build;
use crate::report::Report;
use crate::sarif::Project;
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
    /// Run the program N times, with the seeds from --seed (or 0) up
    #[arg(long, value_name = "N")]
    seeds: Option<NonZeroU64>,
    /// Make lesser findings fail the run
    #[arg(long, value_enum, value_name = "WHAT")]
    deny: Option<Denied>,
    /// Leave out the findings that FILE lists by kind, kernel and path
    #[arg(long, value_name = "FILE")]
    suppress: Option<PathBuf>,
    /// How many host threads may run kernels [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Write the findings to FILE as JSON Lines
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write the findings to FILE as SARIF 2.1.0
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Also hand the findings to the `warpglass run` that this one runs under, if any
    #[arg(long)]
    nested: bool,
    /// The program to run and its arguments, or `app.cu [nvcc's options] [-- arguments]`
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

#[derive(Clone, Copy, ValueEnum)]
enum Denied {
    /// Treat warnings as errors
    Warnings,
}

/// Runs the program to its end, and returns the status to exit with.
pub fn run(options: Options) -> Result<u8, Failure> {
    // First of all, so that every later thread inherits its signal mask.
    let mut supervisor = Supervisor::new();
    let scratch = scratch_folder()?;
    let socket = scratch.path().join("findings");
    let settings = options.settings(scratch.path())?;
    let create = |option, path: &Option<PathBuf>| {
        path.as_deref().map(|path| Report::create(option, path)).transpose()
    };
    let (report, sarif) =
        (create("--report", &options.report)?, create("--sarif", &options.sarif)?);
    let outer = env::var_os("WARPGLASS_RUN").filter(|_| options.nested);
    let collector = Collector::start(&socket, report, outer.map(PathBuf::from))?;
    let environment = Environment::prepare(scratch.path())?;

    let (program, arguments) = match Build::of(&options.command) {
        Some(build) => {
            (compile(&build, &environment, scratch.path(), &mut supervisor)?, build.arguments)
        }
        None => (options.command[0].clone(), &options.command[1..]),
    };
    // Returns the program's status, and whether to stop.
    let mut run_once = |seed: Option<u64>| -> Result<(u8, bool), Failure> {
        let mut command = Command::new(&program);
        command.args(arguments).env("WARPGLASS_RUN", &socket).envs(environment.variables.clone());
        command.envs(settings.clone()).envs(seed.map(|seed| ("WARPGLASS_SEED", seed.to_string())));
        let status = supervisor.run(command).map_err(|error| cannot_start(&program, &error))?;
        Ok((status, supervisor.interrupted))
    };
    let status = match options.seeds {
        Some(count) => try_seeds(&collector, options.seed.unwrap_or(0), count, run_once)?,
        None => run_once(options.seed)?.0,
    };
    let findings = collector.finish()?;
    if let Some(mut sarif) = sarif {
        sarif.add(&Project::here().log(&findings, &options.command));
        sarif.check()?;
    }
    // A guess, so it is kept out of logs.
    if status != 0 && !environment.has_nvrtc && io::stderr().is_terminal() {
        say("warpglass: if the program needs NVRTC (libnvrtc.so), run `warpglass setup` first");
    }
    let has = |class| findings.iter().any(|it| it.class() == class && !it.delegated);
    Ok(match (has("error"), has("unsupported feature")) {
        (false, false) => status,
        (false, true) => UNSUPPORTED,
        (true, _) => ERROR_FOUND,
    })
}

/// Runs nvcc, and returns the path of the program.
fn compile(
    build: &Build<'_>,
    environment: &Environment,
    scratch: &Path,
    supervisor: &mut Supervisor,
) -> Result<OsString, Failure> {
    let (mut nvcc, program) = build.command(environment.nvcc.as_ref(), scratch)?;
    let name = nvcc.get_program().to_owned();
    // The program's own input and output are not for the compiler.
    nvcc.envs(environment.variables.clone()).stdin(Stdio::null()).stdout(io::stderr());
    match supervisor.run(nvcc).map_err(|error| cannot_start(&name, &error))? {
        0 => Ok(program.into()),
        status => {
            let failure = Failure::new(
                format!("nvcc could not build the program (exit status {status})"),
                "its reason is above; write `warpglass run [OPTIONS] app.cu [nvcc's options] \
                 [-- the program's arguments]`",
            );
            Err(Failure { status: if supervisor.interrupted { status } else { 126 }, ..failure })
        }
    }
}

/// Runs the program once for each seed, and returns its first status that is not 0.
fn try_seeds(
    collector: &Collector,
    first: u64,
    count: NonZeroU64,
    mut run_once: impl FnMut(Option<u64>) -> Result<(u8, bool), Failure>,
) -> Result<u8, Failure> {
    let mut statuses = vec![0];
    for seed in (0..count.get()).map(|step| first.wrapping_add(step)) {
        let (ended, new) = collector.with_seed(seed, || run_once(Some(seed)));
        let (status, interrupted) = ended?;
        let mut news = Vec::from_iter((new > 0).then(|| counted(new, "new finding")));
        if !statuses.contains(&status) {
            statuses.push(status);
            news.push(format!("exit status {status}"));
        }
        if interrupted {
            break;
        }
        if !news.is_empty() {
            let news = news.join(" and ");
            say(format_args!("warpglass: seed {seed} gave {news}; replay it with `--seed {seed}`"));
        }
    }
    Ok(statuses.get(1).copied().unwrap_or(0))
}

impl Options {
    /// The variables through which the options, but for the seed, reach the virtual GPU.
    fn settings(&self, scratch: &Path) -> Result<Vec<(&'static str, OsString)>, Failure> {
        let name = |value: Option<PossibleValue>| value.map(|value| value.get_name().into());
        let variable = env::var_os("WARPGLASS_SUPPRESS").filter(|path| !path.is_empty());
        let rules = self.suppress.clone().or(variable.map(PathBuf::from));
        let settings = [
            ("WARPGLASS_CHECKS", name(self.checks.and_then(|it| it.to_possible_value()))),
            ("WARPGLASS_DENY", name(self.deny.and_then(|it| it.to_possible_value()))),
            ("WARPGLASS_THREADS", self.threads.map(|threads| threads.to_string().into())),
            ("WARPGLASS_SUPPRESS", rules.map(|path| copy_rules(&path, scratch)).transpose()?),
            ("WARPGLASS_PROGRESS", io::stderr().is_terminal().then(|| "1".into())),
        ];
        Ok(settings.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }
}

/// Checks a suppression file, and makes a copy that any process can read from any folder.
fn copy_rules(path: &Path, scratch: &Path) -> Result<OsString, Failure> {
    let copy = scratch.join("suppressions");
    fs::write(&copy, Suppressions::from_file(path)?.to_string()).map_err(|error| {
        Failure::new(format!("cannot write {copy:?}: {error}"), "set TMPDIR to a folder with room")
    })?;
    Ok(copy.into())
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
