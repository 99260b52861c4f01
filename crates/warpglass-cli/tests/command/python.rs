//! The hook that every Python under `warpglass run` starts with.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::support::{Outcome, run, run_with};

fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn python_with(path: &TempDir, code: &str) -> Outcome {
    run_with(|command| command.env("PYTHONPATH", path.path()), ["python3", "-c", code])
}

#[test]
fn the_programs_own_sitecustomize_runs_and_the_hook_leaves_the_path() {
    let folder = folder_of(&[("sitecustomize.py", "print('theirs')\nanswer = 42")]);
    let code = "import os, sys, sitecustomize, _warpglass\n\
                hook = os.path.dirname(_warpglass.__path__[0])\n\
                print(sitecustomize.answer, hook in sys.path)";
    python_with(&folder, code).assert_clean("theirs\n42 False\n");
}

#[test]
fn the_hook_outlives_a_change_of_the_path() {
    let code = "import os, sys\n\
                print('_warpglass' in sys.modules, os.environ['PYTHONPATH'].split(':')[1:])";
    run(["env", "PYTHONPATH=/a:/b", "python3", "-c", code]).assert_clean("True ['/a', '/b']\n");
    run(["env", "-u", "PYTHONPATH", "python3", "-c", code]).assert_clean("True []\n");
}

#[test]
fn hooks_run_around_an_import_and_not_for_a_search() {
    let folder = folder_of(&[("library.py", "print('library')\nvalue = 1")]);
    let code = "import importlib.util, _warpglass\n\
                _warpglass.before('library')(lambda: print('before'))\n\
                _warpglass.after('library')(lambda module: print('after', module.value))\n\
                print(importlib.util.find_spec('library').name, 'found')\n\
                import library\n\
                print(type(library.__loader__).__name__)";
    python_with(&folder, code)
        .assert_clean("library found\nbefore\nlibrary\nafter 1\nSourceFileLoader\n");
}

#[test]
fn every_file_of_the_hook_is_carried() {
    let list = "import os, sys\n\
                top = sys.argv[1] or os.environ['PYTHONPATH'].split(':')[0]\n\
                print(sorted(os.path.relpath(os.path.join(folder, name), top)\n\
                for folder, _, names in os.walk(top) if '__pycache__' not in folder\n\
                for name in names if not name.startswith('.')))";
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("python");
    let written = run(["python3", "-c", list, source.to_str().unwrap()]).stdout;
    assert!(written.contains("sitecustomize.py"), "{written}");
    run(["python3", "-c", list, ""]).assert_clean(&written);
}
