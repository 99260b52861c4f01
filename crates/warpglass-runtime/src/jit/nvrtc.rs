//! The NVRTC library, loaded at run time.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::Mutex;

use libloading::Library;

use crate::toolkit::{self, Toolkit, Version, keep_loaded};
use crate::{Error, ErrorKind, Result, lock};

type Program = *mut c_void;
type Strings = *const *const c_char;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetData = unsafe extern "C" fn(Program, *mut c_char) -> c_int;

const INVALID_OPTION: c_int = 5;
const COMPILATION: c_int = 6;

function_table! {
    struct Api {
        nvrtcGetErrorString(c_int) -> *const c_char;
        nvrtcGetNumSupportedArchs(*mut c_int) -> c_int;
        nvrtcGetSupportedArchs(*mut c_int) -> c_int;
        nvrtcCreateProgram(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings)
            -> c_int;
        nvrtcDestroyProgram(*mut Program) -> c_int;
        nvrtcAddNameExpression(Program, *const c_char) -> c_int;
        nvrtcCompileProgram(Program, c_int, Strings) -> c_int;
        nvrtcGetLoweredName(Program, *const c_char, *mut *const c_char) -> c_int;
        nvrtcGetProgramLogSize(Program, *mut usize) -> c_int;
        nvrtcGetProgramLog(Program, *mut c_char) -> c_int;
        nvrtcGetPTXSize(Program, *mut usize) -> c_int;
        nvrtcGetPTX(Program, *mut c_char) -> c_int;
        nvrtcGetCUBINSize(Program, *mut usize) -> c_int;
        nvrtcGetCUBIN(Program, *mut c_char) -> c_int;
    }
}

/// A loaded compiler.
pub(crate) struct Nvrtc {
    api: Api,
    pub toolkit: Toolkit,
    /// The architectures that it compiles for, such as 90, in ascending order.
    pub architectures: Vec<u32>,
}

/// The inputs of one compilation.
pub(super) struct Job<'a> {
    pub name: &'a Path,
    pub text: &'a [u8],
    pub headers: &'a [(Vec<u8>, Vec<u8>)],
    pub options: &'a [Vec<u8>],
    /// Expressions whose mangled names are wanted.
    pub names: &'a [String],
}

pub(super) struct Output {
    pub ptx: Vec<u8>,
    /// Empty if the target is a `compute_` architecture.
    pub cubin: Vec<u8>,
    pub log: String,
    /// One for each of [`Job::names`].
    pub lowered: Vec<String>,
}

/// The compiler's log, if it rejected the source or the options.
pub(super) type Outcome = Result<Output, String>;

impl Nvrtc {
    /// The compiler that suits a driver. Only success is remembered, so that a program that was
    /// told to run `warpglass setup` can try again.
    pub fn for_driver(driver: Version) -> Result<&'static Self> {
        static LOADED: Mutex<BTreeMap<Version, &Nvrtc>> = Mutex::new(BTreeMap::new());
        let mut loaded = lock(&LOADED);
        if let Some(nvrtc) = loaded.get(&driver) {
            return Ok(nvrtc);
        }
        let toolkit = toolkit::find_for(driver)?;
        let path = toolkit.library.clone();
        let nvrtc = Self::load(toolkit).map_err(|why| {
            Error::new(ErrorKind::NoCompiler, format!("{} is unusable: {why}", path.display()))
                .with_help("run `warpglass setup` to install a copy of NVRTC in your cache")
        })?;
        Ok(loaded.entry(driver).or_insert(Box::leak(Box::new(nvrtc))))
    }

    fn load(toolkit: Toolkit) -> Result<Self, String> {
        // NVRTC opens its built-ins by bare name, which finds a copy that is already loaded.
        let builtins = format!("libnvrtc-builtins.so.{}", toolkit.version);
        // SAFETY: both libraries are made to be loaded at run time.
        let (builtins, library) = unsafe {
            (Library::new(toolkit.library.with_file_name(builtins)), Library::new(&toolkit.library))
        };
        // If the built-ins are elsewhere, NVRTC finds them or says that it cannot.
        builtins.ok().map(keep_loaded);
        // SAFETY: the table has the signatures of `nvrtc.h`.
        let api = unsafe { Api::load(keep_loaded(library.map_err(|error| error.to_string())?)) }?;

        let mut count = 0;
        // SAFETY: the first call writes one integer, and the second as many as the first said.
        let architectures = unsafe {
            (api.nvrtcGetNumSupportedArchs)(&mut count);
            let mut architectures = vec![0; count.max(0) as usize];
            (api.nvrtcGetSupportedArchs)(architectures.as_mut_ptr());
            architectures
        };
        let architectures = architectures.into_iter().map(c_int::unsigned_abs).collect();
        Ok(Self { api, toolkit, architectures })
    }

    pub(super) fn compile(&self, job: &Job<'_>) -> Result<Outcome> {
        let text = c_string(job.text, "the source")?;
        let name = c_string(job.name.as_os_str().as_bytes(), "the source's name")?;
        let headers = CStrings::new(job.headers.iter().map(|(_, text)| &text[..]), "a header")?;
        let header_names =
            CStrings::new(job.headers.iter().map(|(name, _)| &name[..]), "a header's name")?;
        // This keeps `warpglass run` from putting PTX in place of the cubin, which is cached.
        let mark = b"-D__WARPGLASS_LIBRARY__".as_slice();
        let options =
            CStrings::new(job.options.iter().map(Vec::as_slice).chain([mark]), "an option")?;
        let names = CStrings::new(job.names.iter().map(String::as_bytes), "a kernel's name")?;

        let api = &self.api;
        let mut program = Guard(api, ptr::null_mut());
        // SAFETY: every string and array outlives the calls, and each count is its array's length.
        let status = unsafe {
            self.check((api.nvrtcCreateProgram)(
                &mut program.1,
                text.as_ptr(),
                name.as_ptr(),
                headers.len(),
                headers.pointers.as_ptr(),
                header_names.pointers.as_ptr(),
            ))?;
            for &name in &names.pointers {
                self.check((api.nvrtcAddNameExpression)(program.1, name))?;
            }
            (api.nvrtcCompileProgram)(program.1, options.len(), options.pointers.as_ptr())
        };
        let log = self.fetch(&program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog)?;
        let log = String::from_utf8_lossy(&without_nul(log)).into_owned();
        if matches!(status, INVALID_OPTION | COMPILATION) {
            return Ok(Err(log));
        }
        self.check(status).map_err(|error| error.with_note(log.trim()))?;

        let lower = |&name| {
            let mut lowered = ptr::null();
            // SAFETY: on success `lowered` is a C string that lives as long as the program.
            unsafe {
                self.check((api.nvrtcGetLoweredName)(program.1, name, &mut lowered))?;
                Ok(CStr::from_ptr(lowered).to_string_lossy().into_owned())
            }
        };
        Ok(Ok(Output {
            ptx: without_nul(self.fetch(&program, api.nvrtcGetPTXSize, api.nvrtcGetPTX)?),
            cubin: self.fetch(&program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)?,
            lowered: names.pointers.iter().map(lower).collect::<Result<_>>()?,
            log,
        }))
    }

    fn fetch(&self, program: &Guard<'_>, get_size: GetSize, get_data: GetData) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is live, and `size` is an integer to write.
        self.check(unsafe { get_size(program.1, &mut size) })?;
        let mut data = vec![0u8; size];
        if size > 0 {
            // SAFETY: `data` has the size that NVRTC asked for.
            self.check(unsafe { get_data(program.1, data.as_mut_ptr().cast()) })?;
        }
        Ok(data)
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: NVRTC returns a static C string for every status, known or not.
        let name = unsafe { CStr::from_ptr((self.api.nvrtcGetErrorString)(status)) };
        let (name, path) = (name.to_string_lossy(), self.toolkit.library.display());
        let message = format!("the compiler {path} failed, through no fault of the source: {name}");
        Err(Error::new(ErrorKind::NoCompiler, message).with_help(
            "unless memory ran out, the installation is damaged: reinstall it, or remove it and \
             run `warpglass setup`",
        ))
    }
}

struct Guard<'a>(&'a Api, Program);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        if !self.1.is_null() {
            // SAFETY: the program is live and is not used again.
            unsafe { (self.0.nvrtcDestroyProgram)(&mut self.1) };
        }
    }
}

struct CStrings {
    _owners: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl CStrings {
    fn new<'a>(texts: impl Iterator<Item = &'a [u8]>, what: &str) -> Result<Self> {
        let owners = texts.map(|text| c_string(text, what)).collect::<Result<Vec<_>>>()?;
        Ok(Self { pointers: owners.iter().map(|text| text.as_ptr()).collect(), _owners: owners })
    }

    fn len(&self) -> c_int {
        self.pointers.len().try_into().unwrap_or(c_int::MAX)
    }
}

fn c_string(text: &[u8], what: &str) -> Result<CString> {
    CString::new(text).map_err(|error| {
        let message = format!("{what} holds a NUL byte, at offset {}", error.nul_position());
        Error::new(ErrorKind::Compile, message)
            .with_help("it must be text; save a UTF-16 file as UTF-8")
    })
}

/// The log can have one in the middle, between the compiler's part and the assembler's.
fn without_nul(mut text: Vec<u8>) -> Vec<u8> {
    text.retain(|&byte| byte != 0);
    text
}
