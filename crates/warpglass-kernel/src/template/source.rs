//! Writing a [`Program`] out as C++, and compiling it.

use std::fmt::Write;

use warpglass_runtime::__private::{Trusted, compile_generated, starts_blocks_in_order};
use warpglass_runtime::{CppTypes, Device, DeviceKind, Kernel, Module, Result, Source};

use super::functor::FunctorBody;
use super::program::{CONSTANT_WORDS, Program, SourceFile, Token};
use super::tile::Tile;
use crate::emit;

macro_rules! headers {
    ($($name:literal),*) => {
        &[$(SourceFile { path: $name, text: include_str!(concat!("cuda/", $name)) }),*]
    };
}

/// The headers that every template can include.
const HEADERS: &[SourceFile] = headers![
    "amd.cuh",
    "block_order.cuh",
    "collectives.cuh",
    "item_mask.cuh",
    "look_back.cuh",
    "numbers.cuh",
    "nvidia.cuh",
    "platform.cuh",
    "stage.cuh",
    "tile_status.cuh",
    "vectors.cuh"
];

impl Program {
    /// Compiles it and loads it on a device, without looking in the device's cache.
    ///
    /// # Errors
    /// If a functor does not compile, or there is no compiler.
    pub fn load(&self, device: &Device) -> Result<Kernel> {
        self.compile(device)?.kernel(self.template.entry)
    }

    fn compile(&self, device: &Device) -> Result<Module> {
        let in_rust = |token: &Token| match token {
            Token::Functor { functor, .. } => match functor.body {
                FunctorBody::Rust { describe, .. } => Some(describe),
                FunctorBody::Cpp(_) => None,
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
        let (rust, adapters) = emit::functors(&functions)?;
        let name = "warpglass/generated/functions.cuh";
        let source =
            self.source(device, &format!("namespace rust {{\n#include \"{name}\"\n}}\n"), adapters);
        let source = rust.configure(source.header(name, rust.text(device)));
        // SAFETY: the listener is that of the Rust in the source.
        unsafe { compile_generated(device, source, Some(rust.listener(None)), trusted) }
    }

    /// Which of the runtime's checks to skip. A built-in kernel is launched in the same way for every
    /// user, so only the tests check its launches against its signature.
    fn trusted(&self, device: &Device) -> Trusted {
        let has_users_code = self.key.tokens.iter().any(|it| matches!(it, Token::Functor { .. }));
        // An array's constants have no C++ type to compare with, and hipRTC takes seconds over a signature.
        let has_signature = self.own_words.is_none() && device.info().kind != DeviceKind::Hip;
        match std::env::var_os("WARPGLASS_CHECK_BUILT_INS") {
            Some(_) if has_signature => Trusted::Nothing,
            None if !has_users_code => Trusted::Everything,
            _ => Trusted::Launches,
        }
    }

    /// The template with its headers. `rust` is the C++ that declares the `adapters`, of which there is
    /// one for each functor that is written in Rust.
    fn source(&self, device: &Device, rust: &str, adapters: Vec<String>) -> Source {
        let (template, mut adapters) = (self.template, adapters.into_iter());
        let source = Source::new(template.file.text)
            .name(format!("warpglass/generated/{}", template.file.path));
        let mut source = source.option("--device-int128").option("-default-device");
        source = source.define("CONSTANT_WORDS", self.own_words.unwrap_or(CONSTANT_WORDS));
        source = source.define("BLOCKS_START_IN_ORDER", u8::from(starts_blocks_in_order(device)));
        for header in HEADERS.iter().chain(template.headers).chain(template.prelude) {
            source = source.header(header.name(), header.text);
        }

        let Tile { threads, items, resident, ahead, window, uses_tma } = self.key.tile;
        let mut definitions = format!(
            "constexpr u32 threads = {threads}, items = {items}, resident = {resident};\n\
             constexpr u32 ahead = {ahead}, window = {window};\n\
             constexpr bool uses_tma = {uses_tma}"
        );
        // A user's names are kept apart from the kernel's, and are declared before them.
        let (mut types, mut user) = (CppTypes::new(), String::new());
        for (index, token) in self.key.tokens.iter().enumerate() {
            let _ = match token {
                Token::Text(text) => write!(definitions, "{text}"),
                Token::OwnedText(text) => write!(definitions, "{text}"),
                Token::Number(number) => write!(definitions, "{number}"),
                Token::Alias(name) => write!(definitions, ";\nusing {name} = "),
                Token::Constant { name, value } => {
                    write!(definitions, ";\nconstexpr u64 {name} = {value}ull")
                }
                Token::Type(ty) => {
                    let _ = writeln!(user, "using wg_{index} = {};", ty.cpp_name(&mut types));
                    write!(definitions, "user::wg_{index}")
                }
                Token::Functor { functor, captures_at } => {
                    let file = format!("function_{index}.cu");
                    user +=
                        &functor.declare(&format!("wg_{index}"), &file, *captures_at, &mut types);
                    let body = match &functor.body {
                        FunctorBody::Cpp(text) => format!("{text}\n"),
                        FunctorBody::Rust { arity, .. } => functor.forward(
                            &adapters.next().unwrap_or_default(),
                            *arity,
                            &mut types,
                        ),
                    };
                    source = source.header(file, body);
                    write!(definitions, "user::wg_{index}")
                }
            };
        }
        let types = types.definitions();
        let include = |header: &SourceFile| format!("#include \"{}\"\n", header.name());
        let prelude: String = template.prelude.iter().map(include).collect();
        source.header(
            "program.cuh",
            format!(
                "#pragma once\n#include \"numbers.cuh\"\n{rust}namespace user {{\n{types}{user}}}\n\
                 {prelude}{definitions};\n"
            ),
        )
    }
}
