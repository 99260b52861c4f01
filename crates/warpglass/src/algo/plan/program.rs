//! Describing a kernel, and getting it compiled once for each device.
//!
//! A program is a list of tokens that stand for the C++ which a kernel's file includes as
//! `program.cuh`. The list is the key of the cache, so a call whose kernel is already loaded makes no
//! text and does not touch the heap. Values go into [`Constants`], and not into the key.

use std::any::TypeId;
use std::fmt::Write;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Call;
use super::tile::Tile;
use crate::__private::{Describe, Trusted, compile_generated, lock, starts_blocks_in_order};
use crate::algo::Function;
use crate::kernel::compile;
use crate::{CppType, CppTypes, DeviceType, Error, ErrorKind, Kernel, Result, Source, bytes_of};
use crate::{Device, DeviceKind, Module};

/// A file under `src`, as its path and its text.
macro_rules! source_file {
    ($path:literal) => {
        ($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/", $path)))
    };
}

/// A kernel's file, its name there, and the headers that are its own.
macro_rules! template {
    ($path:literal, $entry:literal $(, $header:literal)*) => {
        &$crate::algo::plan::program::Template {
            file: $crate::algo::plan::program::source_file!($path),
            entry: $entry,
            headers: &[$($crate::algo::plan::program::source_file!($header)),*],
        }
    };
}

pub(crate) use {source_file, template};

const HEADERS: &[(&str, &str)] = &[
    source_file!("algo/cuda/alarm.cuh"),
    source_file!("algo/cuda/amd.cuh"),
    source_file!("algo/cuda/block_order.cuh"),
    source_file!("algo/cuda/collectives.cuh"),
    source_file!("algo/cuda/letters.cuh"),
    source_file!("algo/cuda/look_back.cuh"),
    source_file!("algo/cuda/marks.cuh"),
    source_file!("algo/cuda/numbers.cuh"),
    source_file!("algo/cuda/nvidia.cuh"),
    source_file!("algo/cuda/operators.cuh"),
    source_file!("algo/cuda/platform.cuh"),
    source_file!("algo/cuda/predicates.cuh"),
    source_file!("algo/cuda/stage.cuh"),
    source_file!("algo/cuda/vectors.cuh"),
];

pub struct Template {
    pub file: (&'static str, &'static str),
    pub entry: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
}

const CONSTANT_WORDS: usize = 64;

/// The values of a program: a fold's start, a range's ends, what functions capture.
#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
pub struct Constants {
    words: [u64; CONSTANT_WORDS],
}

/// A Rust type, and how to write it in C++.
#[derive(Clone, Copy)]
pub struct Type {
    id: TypeId,
    size: usize,
    name: fn(&mut CppTypes) -> String,
}

impl Type {
    pub fn of<T: CppType>() -> Self {
        Self { id: TypeId::of::<T>(), size: size_of::<T>(), name: CppTypes::name::<T> }
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Type {}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// What a user's function does.
#[derive(Clone, Debug)]
pub enum Body {
    Cpp(Arc<str>),
    /// With the number of its parameters, the last of which may have become captures.
    Rust(Describe, usize),
}

impl Body {
    fn key(&self) -> Result<&str, usize> {
        match self {
            Self::Cpp(text) => Ok(text),
            Self::Rust(describe, _) => Err(*describe as usize),
        }
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Body {}

impl Hash for Body {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// All of a user's function but the values that it captures.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Code {
    pub body: Body,
    pub parameters: Vec<(&'static str, Type)>,
    pub result: Type,
    pub captures: Vec<(String, Type)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Token {
    Text(&'static str),
    Written(Arc<str>),
    Number(u64),
    /// It starts a line, and ends the one before.
    Alias(&'static str),
    Constant(&'static str, u64),
    Type(Type),
    /// With the word at which its captures start.
    Function(Arc<Code>, usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    path: &'static str,
    tile: Tile,
    tokens: SmallVec<[Token; 32]>,
}

#[derive(Default)]
struct Loaded(Mutex<FxHashMap<Key, Kernel>>);

pub struct Program {
    template: &'static Template,
    key: Key,
    pub constants: Constants,
    /// It may pass the limit, which is reported when the kernel is asked for.
    words_used: usize,
    /// How many words of constants its kernel takes, if its caller makes them.
    own_words: Option<usize>,
}

impl Program {
    pub fn new(template: &'static Template, tile: Tile) -> Self {
        let key = Key { path: template.file.0, tile, tokens: SmallVec::new() };
        Self {
            template,
            key,
            constants: Constants { words: [0; _] },
            words_used: 0,
            own_words: None,
        }
    }

    /// For a caller that makes its own constants and keeps its own kernels, which [`load`](Self::load)
    /// gives it.
    pub fn with_own_constants(template: &'static Template, tile: Tile, words: usize) -> Self {
        Self { own_words: Some(words), ..Self::new(template, tile) }
    }

    fn push(&mut self, token: Token) -> &mut Self {
        self.key.tokens.push(token);
        self
    }

    /// Defines a number or a flag.
    pub fn constant(&mut self, name: &'static str, value: impl Into<u64>) -> &mut Self {
        self.push(Token::Constant(name, value.into()))
    }

    /// Starts to define a type. The calls below spell it.
    pub fn alias(&mut self, name: &'static str) -> &mut Self {
        self.push(Token::Alias(name))
    }

    pub fn text(&mut self, text: &'static str) -> &mut Self {
        self.push(Token::Text(text))
    }

    /// It must hold nothing that a user wrote.
    pub fn written(&mut self, text: String) -> &mut Self {
        self.push(Token::Written(text.into()))
    }

    pub fn name<T: DeviceType>(&mut self) -> &mut Self {
        self.spell(Type::of::<T>())
    }

    pub fn spell(&mut self, ty: Type) -> &mut Self {
        self.push(Token::Type(ty))
    }

    /// A function whose captures start at the word `at`.
    pub fn code(&mut self, code: Arc<Code>, at: usize) -> &mut Self {
        self.push(Token::Function(code, at))
    }

    pub fn unsigned(&mut self, bytes: usize) -> &mut Self {
        self.text("Unsigned<").push(Token::Number(bytes as u64)).text(">")
    }

    /// A type that is only moved.
    pub fn opaque(&mut self, size: usize, align: usize) -> &mut Self {
        let (size, align) = (size as u64, align.min(16) as u64);
        self.text("Opaque<")
            .push(Token::Number(size))
            .text(", ")
            .push(Token::Number(align))
            .text(">")
    }

    /// Puts a value among the constants, and spells where.
    pub fn pass<T: DeviceType>(&mut self, value: T) -> &mut Self {
        self.push(Token::Number(self.words_used as u64)).store(&bytes_of(&[value]))
    }

    pub fn function<S>(&mut self, function: &Function<S>) -> &mut Self {
        self.code(function.code.clone(), self.words_used);
        function.values.iter().fold(self, |program, bytes| program.store(bytes))
    }

    fn store(&mut self, bytes: &[u8]) -> &mut Self {
        let free = self.constants.words.iter_mut().skip(self.words_used);
        free.zip(words_of(bytes)).for_each(|(free, word)| *free = word);
        self.words_used += bytes.len().div_ceil(8);
        self
    }

    /// The same definitions for another kernel's file.
    pub fn retarget(&mut self, template: &'static Template) -> &mut Self {
        (self.template, self.key.path) = (template, template.file.0);
        self
    }

    pub fn load(&self, device: &Device) -> Result<Kernel> {
        self.compile(device)?.kernel(self.template.entry)
    }

    fn compile(&self, device: &Device) -> Result<Module> {
        let in_rust = |token: &Token| match token {
            Token::Function(code, _) => match code.body {
                Body::Rust(describe, _) => Some(describe),
                Body::Cpp(_) => None,
            },
            _ => None,
        };
        let functions: Vec<_> = self.key.tokens.iter().filter_map(in_rust).collect();
        let trusted = self.trusted(device);
        if functions.is_empty() && self.own_words.is_none() {
            let source = self.source(device, "", Vec::new());
            // SAFETY: there is no listener.
            return unsafe { compile_generated(device, source, None, trusted) };
        }
        let (rust, adapters) = compile::functors(&functions)?;
        let name = "warpglass/generated/functions.cuh";
        let source =
            self.source(device, &format!("namespace rust {{\n#include \"{name}\"\n}}\n"), adapters);
        let source = rust.equip(source.header(name, rust.text(device)));
        // SAFETY: the listener is that of the Rust in the source.
        unsafe { compile_generated(device, source, Some(rust.listener(None)), trusted) }
    }

    /// The launches of a built-in kernel are the same for every user, so only the tests check them.
    fn trusted(&self, device: &Device) -> Trusted {
        let has_users_code = self.key.tokens.iter().any(|it| matches!(it, Token::Function(..)));
        // An array's constants have no C++ twin, and hipRTC takes seconds over a signature.
        let can_be_asked = self.own_words.is_none() && device.info().kind != DeviceKind::Hip;
        match std::env::var_os("WARPGLASS_CHECK_BUILT_INS") {
            Some(_) if can_be_asked => Trusted::Nothing,
            None if !has_users_code => Trusted::Everything,
            _ => Trusted::Launches,
        }
    }

    /// `rust` declares the `adapters`, one for each function that is written in Rust.
    fn source(&self, device: &Device, rust: &str, adapters: Vec<String>) -> Source {
        let mut adapters = adapters.into_iter();
        let Template { file: (path, text), headers, .. } = *self.template;
        let source = Source::new(text).name(format!("warpglass/{path}"));
        let mut source = source.option("--device-int128").option("-default-device");
        source = source.define("CONSTANT_WORDS", self.own_words.unwrap_or(CONSTANT_WORDS));
        source = source.define("BLOCKS_START_IN_ORDER", u8::from(starts_blocks_in_order(device)));
        for (path, text) in HEADERS.iter().chain(headers) {
            source = source.header(path.rsplit('/').next().unwrap_or(path), *text);
        }

        let Tile { threads, items, resident, ahead, window, uses_engine } = self.key.tile;
        let mut definitions = format!(
            "constexpr u32 threads = {threads}, items = {items}, resident = {resident};\n\
             constexpr u32 ahead = {ahead}, window = {window};\n\
             constexpr bool uses_engine = {uses_engine}"
        );
        // A user's names are kept apart from the kernel's, and are declared before them.
        let (mut types, mut user) = (CppTypes::new(), String::new());
        for (index, token) in self.key.tokens.iter().enumerate() {
            let _ = match token {
                Token::Text(text) => write!(definitions, "{text}"),
                Token::Written(text) => write!(definitions, "{text}"),
                Token::Number(number) => write!(definitions, "{number}"),
                Token::Alias(name) => write!(definitions, ";\nusing {name} = "),
                Token::Constant(name, value) => {
                    write!(definitions, ";\nconstexpr u64 {name} = {value}ull")
                }
                Token::Type(ty) => {
                    let _ = writeln!(user, "using wg_{index} = {};", (ty.name)(&mut types));
                    write!(definitions, "user::wg_{index}")
                }
                Token::Function(code, at) => {
                    let file = format!("function_{index}.cu");
                    user += &code.declare(&format!("wg_{index}"), &file, *at, &mut types);
                    let body = match &code.body {
                        Body::Cpp(text) => format!("{text}\n"),
                        Body::Rust(_, arity) => {
                            code.forward(&adapters.next().unwrap_or_default(), *arity, &mut types)
                        }
                    };
                    source = source.header(file, body);
                    write!(definitions, "user::wg_{index}")
                }
            };
        }
        let types = types.definitions();
        source.header(
            "program.cuh",
            format!(
                "#pragma once\n#include \"numbers.cuh\"\n{rust}namespace user {{\n{types}{user}}}\n\
                 #include \"operators.cuh\"\n#include \"predicates.cuh\"\n{definitions};\n"
            ),
        )
    }
}

/// Bytes as little-endian words, the last filled with zeros.
pub fn words_of(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes
        .chunks(8)
        .map(|bytes| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

impl Code {
    /// A body that calls a function of `namespace rust`.
    fn forward(&self, adapter: &str, arity: usize, types: &mut CppTypes) -> String {
        let captures = self.captures.iter().map(|(name, _)| name.as_str());
        let names = self.parameters.iter().map(|(name, _)| *name).chain(captures).take(arity);
        let (result, names) = ((self.result.name)(types), names.collect::<Vec<_>>().join(", "));
        format!("return ::rust::{adapter}<{result}>({names});\n")
    }

    /// A struct to call, whose body is in `file`, so that messages have the user's own line numbers.
    fn declare(&self, name: &str, file: &str, mut at: usize, types: &mut CppTypes) -> String {
        let mut spell = |ty: &Type| (ty.name)(types);
        let parameters = self.parameters.iter().map(|(name, ty)| format!("{} {name}", spell(ty)));
        let (parameters, result) = (parameters.collect::<Vec<_>>().join(", "), spell(&self.result));
        let mut text = format!(
            "struct {name} {{\n  const ::Constants& wg_constants;\n  \
             __device__ {result} operator()({parameters}) const {{\n"
        );
        for (name, ty) in &self.captures {
            let _ =
                writeln!(text, "    const auto {name} = wg_constants.get<{}, {at}>();", spell(ty));
            at += ty.size.div_ceil(8);
        }
        // A body that forgets its `return` would otherwise get only a warning.
        format!(
            "#pragma nv_diag_error 117, 940\n{text}#include \"{file}\"\n  }}\n}};\n#pragma nv_diag_default 117, 940\n"
        )
    }
}

impl Call<'_> {
    pub fn kernel(&self, program: &Program) -> Result<Kernel> {
        if program.words_used > CONSTANT_WORDS {
            let (name, used, most) = (self.name, 8 * program.words_used, 8 * CONSTANT_WORDS);
            let message = format!(
                "`{name}` was given {used} bytes of captured and starting values, but {most} is the most"
            );
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_help("write a table that does not change into the function's body"));
        }
        let device = self.stream.device();
        let loaded = device.local::<Loaded>();
        if let Some(kernel) = lock(&loaded.0).get(&program.key) {
            return Ok(kernel.clone());
        }
        // Other threads go on meanwhile. If one compiles the same, the first to finish is kept.
        let kernel = program.load(device)?;
        Ok(lock(&loaded.0).entry(program.key.clone()).or_insert_with(|| kernel.clone()).clone())
    }
}
