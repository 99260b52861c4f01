//! From an instruction back to the user's lines.

use std::io::Read;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use warpglass_ptx as ptx;

use crate::Location;

/// A source file is quoted only as far as this many bytes, and a line as far as this many characters.
const MAX_FILE: u64 = 16 << 20;
const MAX_LINE: usize = 1000;

/// The label of a location that only leads to the one before it.
pub(crate) const CALLED: &str = "called from here";

pub(crate) struct Sources {
    ptx: String,
    /// Paths and texts that the host gave.
    given: Mutex<Vec<(String, String)>>,
}

fn line_of(text: &str, line: u32) -> Option<String> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    Some(text.lines().nth(line.checked_sub(1)? as usize)?.chars().take(MAX_LINE).collect())
}

pub(super) fn ptx_line(text: &str, line: u32, label: &str) -> Location {
    Location {
        file: "<ptx>".to_owned(),
        line,
        column: 0,
        label: label.to_owned(),
        text: line_of(text, line),
    }
}

/// Whether a path belongs to the CUDA toolkit, Numba, CuPy or generated code, where the user's mistake is unlikely to be.
pub(crate) fn in_toolkit(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let folders = [
        "/include/cccl/",
        "/include/cub/",
        "/include/thrust/",
        "/include/cuda/",
        "/include/crt/",
        "/include/cooperative_groups",
        "/numba_cuda/numba/",
        "-packages/numba/",
        "/cupy/_core/include/",
        "/cupy/generated/",
        "/warpglass/generated/",
    ];
    let prefixes = ["sm_", "device_", "cuda_", "math_functions", "vector_functions"];
    name.starts_with("__nv_")
        || folders.iter().any(|folder| path.contains(folder))
        || (path.ends_with(&format!("/include/{name}"))
            && name.ends_with(".hpp")
            && prefixes.iter().any(|prefix| name.starts_with(prefix)))
}

impl Sources {
    pub fn new(ptx: &str) -> Self {
        Self { ptx: ptx.to_owned(), given: Mutex::default() }
    }

    pub fn set(&self, path: &str, text: &str) {
        self.given
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((path.to_owned(), text.to_owned()));
    }

    fn quote(&self, path: &str, line: u32) -> (String, Option<String>) {
        // NVRTC makes a relative name absolute; show it as it was given.
        let given = self.given.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((name, text)) = given
            .iter()
            .filter(|(name, _)| Path::new(path).ends_with(name))
            .max_by_key(|(name, _)| name.len())
        {
            return (name.clone(), line_of(text, line));
        }
        let mut bytes = Vec::new();
        let file = Some(Path::new(path))
            .filter(|path| path.is_file())
            .and_then(|path| std::fs::File::open(path).ok());
        let read = file.and_then(|file| file.take(MAX_FILE).read_to_end(&mut bytes).ok());
        (path.to_owned(), read.and_then(|_| line_of(&String::from_utf8_lossy(&bytes), line)))
    }

    pub fn location(&self, path: &str, line: u32, column: u32, label: &str) -> Location {
        let (file, text) = self.quote(path, line);
        Location { file, line, column, label: label.to_owned(), text }
    }

    /// The lines of the instruction that went wrong, then of the calls that led to it, each given
    /// as a function and an index in it. Toolkit headers are left out as long as a line of the
    /// user's remains.
    pub fn locate(
        &self,
        module: &ptx::Module,
        stack: &[(usize, usize)],
        label: &str,
    ) -> Vec<Location> {
        let up_to = |&(function, index): &(usize, usize)| {
            let all =
                module.functions[function].body.as_ref().map_or(&[][..], |body| &body.instructions);
            &all[..all.len().min(index + 1)]
        };
        let mut lines = Vec::new();
        for instructions in stack.iter().map(up_to) {
            // Code that the compiler made up has line 0, and belongs to what came before.
            let mut chains = instructions.iter().rev().map(|instruction| instruction.location);
            let chain =
                chains.find(|&at| at.is_none_or(|at| module.locations[at].line != 0)).flatten();
            let known = module.inline_chain(chain).take(64).filter(|at| at.line != 0);
            lines.extend(
                known.filter_map(|at| {
                    Some((module.files.get(&at.file)?.as_str(), at.line, at.column))
                }),
            );
        }
        if lines.iter().any(|(path, ..)| !in_toolkit(path)) {
            lines.retain(|(path, ..)| !in_toolkit(path));
        }
        lines.dedup_by_key(|(path, line, _)| (*path, *line));
        if lines.is_empty() {
            let last = stack.first().and_then(|first| up_to(first).last());
            return last
                .map(|instruction| ptx_line(&self.ptx, instruction.line, label))
                .into_iter()
                .collect();
        }
        let labels = std::iter::once(label).chain(std::iter::repeat(CALLED));
        lines
            .into_iter()
            .zip(labels)
            .take(16)
            .map(|((path, line, column), label)| self.location(path, line, column, label))
            .collect()
    }
}
