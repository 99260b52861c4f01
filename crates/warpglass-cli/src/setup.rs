//! `warpglass setup`.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Command, Stdio};

use warpglass::toolkit::{self, InstallPlan, Toolkit};

use crate::{Failure, say};

pub fn setup() -> Result<(), Failure> {
    let found = match toolkit::find() {
        Ok(found) => found,
        // The variable overrides the cache, so installing would not help.
        Err(error) if std::env::var_os("WARPGLASS_NVRTC").is_some_and(|path| !path.is_empty()) => {
            return Err(error.into());
        }
        Err(_) => install(&toolkit::install_plan()?)?,
    };
    say(format_args!("NVRTC {} is ready: {}", found.version, found.library.display()));
    Ok(())
}

/// Installs beside the target and renames, so that the target is either whole or absent.
fn install(plan: &InstallPlan) -> Result<Toolkit, Failure> {
    let target = &plan.target;
    let unwritable = |error: io::Error| {
        Failure::new(
            format!("cannot install to {target:?}: {error}"),
            "set WARPGLASS_CACHE_DIR to a folder that you can write to",
        )
    };
    let _turn = take_turn(target).map_err(unwritable)?;
    if let Ok(installed_meanwhile) = toolkit::find() {
        return Ok(installed_meanwhile);
    }
    let staging = target.with_extension("partial");
    remove(&staging).map_err(unwritable)?;
    say(format_args!("Installing NVRTC and the CUDA headers in {}", target.display()));
    if let Err(failure) = pip_install(plan.packages, &staging) {
        let _ = remove(&staging);
        return Err(failure);
    }
    remove(target).and_then(|()| fs::rename(&staging, target)).map_err(unwritable)?;
    Ok(toolkit::find()?)
}

/// Waits for any other `warpglass setup`. The turn lasts as long as the file is open.
fn take_turn(target: &Path) -> io::Result<File> {
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    let lock = File::create(target.with_extension("lock"))?;
    if lock.try_lock().is_err() {
        say("Waiting for another `warpglass setup` to finish");
        lock.lock()?;
    }
    Ok(lock)
}

fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

fn pip_install(packages: &[&str], folder: &Path) -> Result<(), Failure> {
    let status = pip()?
        .args(["install", "--no-deps", "--only-binary=:all:", "--no-compile", "--no-user"])
        .arg("--target")
        .arg(folder)
        .args(packages)
        // As variables, because an older pip refuses an option that it does not know.
        .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
        .env("PIP_ROOT_USER_ACTION", "ignore")
        .env("PIP_REQUIRE_VIRTUALENV", "0")
        .stdout(io::stderr())
        .status();
    let outcome = match status {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(Failure::new(
        format!("pip could not install {} ({outcome})", packages.join(" ")),
        "pip's reason is above; check the network and pip's index, or set CUDA_HOME to a toolkit",
    ))
}

/// The first pip that works.
fn pip() -> Result<Command, Failure> {
    let command = |words: &[&str]| {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(Stdio::null());
        command
    };
    [&["python3", "-m", "pip"][..], &["pip3"], &["pip"]]
        .into_iter()
        .find(|words| command(words).arg("--version").output().is_ok_and(|o| o.status.success()))
        .map(command)
        .ok_or_else(|| {
            Failure::new(
                "NVRTC is installed with pip, and there is no pip on PATH",
                "install it (on Debian and Ubuntu, `apt install python3-pip`), or set CUDA_HOME \
                 to a CUDA toolkit",
            )
        })
}
