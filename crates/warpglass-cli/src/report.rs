//! The files that findings are written to.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use crate::Failure;
use crate::collector::Finding;

/// A file that an option names. It is made before the program runs, so that a bad path shows then.
pub struct Report {
    option: &'static str,
    path: PathBuf,
    /// Becomes the error, once a write has failed.
    file: io::Result<File>,
}

impl Report {
    pub fn create(option: &'static str, path: &Path) -> Result<Self, Failure> {
        let report = Self { option, path: path.into(), file: File::create(path) };
        report.check().map(|()| report)
    }

    fn write(&mut self, write: impl FnOnce(&mut File) -> io::Result<()>) {
        if let Ok(file) = &mut self.file
            && let Err(error) = write(file)
        {
            self.file = Err(error);
        }
    }

    /// Adds one line of JSON.
    pub fn add(&mut self, value: &impl serde::Serialize) {
        self.write(|file| file.write_all((serde_json::to_string(value)? + "\n").as_bytes()));
    }

    /// If counts have grown since their lines were written, writes the lines again. A pipe has to
    /// do without.
    pub fn finish(mut self, findings: &[Finding], counts_grew: bool) -> Result<(), Failure> {
        let is_file = |file: &File| file.metadata().is_ok_and(|about| about.is_file());
        if counts_grew && self.file.as_ref().is_ok_and(is_file) {
            // No line gets shorter, so nothing of the old ones is left.
            self.write(File::rewind);
            findings.iter().for_each(|finding| self.add(finding));
        }
        self.check()
    }

    pub fn check(&self) -> Result<(), Failure> {
        self.file.as_ref().map(drop).map_err(|error| {
            Failure::new(
                format!("cannot write the report to {:?}: {error}", self.path),
                format!(
                    "give {} a file in a folder that exists, has room and lets you write",
                    self.option
                ),
            )
        })
    }
}
