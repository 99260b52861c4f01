//! What a parsed module holds. Indices into its tables are always valid.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use crate::{Space, Type};

/// A version of the PTX instruction set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub struct Version {
    /// The number before the dot.
    pub major: u32,
    /// The number after the dot.
    pub minor: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The architecture that a module was written for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Target {
    /// 90 for `sm_90`.
    pub sm: u32,
    /// `a` for `sm_90a`, which runs on that architecture alone.
    pub suffix: Option<char>,
}

impl Target {
    /// Whether PTX for this target can be compiled for the architecture `sm`.
    pub fn runs_on(self, sm: u32) -> bool {
        self.sm == sm || (self.sm < sm && self.suffix.is_none())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.sm)?;
        self.suffix.map_or(Ok(()), |suffix| write!(f, "{suffix}"))
    }
}

/// One PTX module.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Module {
    /// From `.version`.
    pub version: Version,
    /// From `.target`.
    pub target: Target,
    /// From `.address_size`: 32 or 64.
    pub address_bits: u32,
    /// Whether it was made of several by [`link`](crate::link()).
    pub is_linked: bool,
    /// Every variable and parameter, at any scope.
    pub variables: Vec<Variable>,
    /// Kernels and functions, declared or defined.
    pub functions: Vec<Function>,
    /// The paths that `.file` gives, by number.
    pub files: BTreeMap<u32, String>,
    /// The source positions that instructions refer to.
    pub locations: Vec<Location>,
}

impl Module {
    /// The kernels that this module defines.
    pub fn kernels(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| function.is_kernel && function.body.is_some())
    }

    /// The variable of this name at module scope.
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.owner.is_none() && variable.name == name)
    }

    /// A position, then the call that it was inlined into, and so on outwards.
    pub fn inline_chain(&self, location: Option<usize>) -> impl Iterator<Item = &Location> {
        let at = |index: Option<usize>| index.map(|index| &self.locations[index]);
        std::iter::successors(at(location), move |inner| at(inner.inlined_at))
    }
}

/// A position in a source file, from `.loc`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location {
    /// A key of [`Module::files`], unless the module left out its `.file`.
    pub file: u32,
    /// From 1; 0 for code that the compiler made up.
    pub line: u32,
    /// From 1; 0 if unknown.
    pub column: u32,
    /// The call that this code was inlined into: an earlier index of [`Module::locations`].
    pub inlined_at: Option<usize>,
}

/// A variable or parameter that has an address.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Variable {
    /// As written, so mangled if it came from C++.
    pub name: String,
    /// Where it lives.
    pub space: Space,
    /// The type of its elements.
    pub ty: Type,
    /// In bytes; 0 for an array declared with `[]` and no initialiser.
    pub size: u64,
    /// In bytes; a power of two.
    pub align: u64,
    /// Declared `.extern`: dynamic shared memory, or defined in another module.
    pub external: bool,
    /// Declared `.attribute(.managed)`.
    pub managed: bool,
    /// The index of the function that declares it, or `None` at module scope.
    pub owner: Option<usize>,
    /// The leading bytes of its initial value; the rest are zero.
    pub initializer: Vec<u8>,
    /// Addresses to write over the initial value.
    pub relocations: Vec<Relocation>,
    /// The line of the PTX that declares it.
    pub line: u32,
}

/// An address, or some bytes of one, inside an initialiser.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Relocation {
    /// Where in the variable the bytes go.
    pub offset: u64,
    /// Which bytes of the little-endian address go there.
    pub bytes: Range<usize>,
    /// Whose address it is.
    pub symbol: Symbol,
    /// Added to the address.
    pub addend: i64,
    /// Whether it is a generic address, and not one within the symbol's own space.
    pub generic: bool,
}

/// Something that has an address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// An index of [`Module::variables`].
    Variable(usize),
    /// An index of [`Module::functions`].
    Function(usize),
}

/// A kernel (`.entry`) or a device function (`.func`).
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Function {
    /// As written, so mangled if it came from C++.
    pub name: String,
    /// Whether the host can launch it.
    pub is_kernel: bool,
    /// What it takes.
    pub parameters: Vec<Parameter>,
    /// What it returns.
    pub results: Vec<Parameter>,
    /// Directives such as `.maxntid 128, 1, 1`, by name without the dot.
    pub directives: BTreeMap<String, Vec<u32>>,
    /// The type of each register that is used.
    pub registers: Vec<Type>,
    /// `None` if it is only declared.
    pub body: Option<Body>,
    /// The index of the function that `.alias` makes this another name for.
    pub alias: Option<usize>,
    /// The line of the PTX that declares it.
    pub line: u32,
}

impl Function {
    /// The bytes that each parameter takes in a kernel's packed argument buffer.
    pub fn parameter_layout(&self) -> Vec<Range<u64>> {
        let mut end = 0u64;
        let place = |parameter: &Parameter| {
            let start = end.checked_next_multiple_of(parameter.align).unwrap_or(u64::MAX);
            end = start.saturating_add(parameter.size);
            start..end
        };
        self.parameters.iter().map(place).collect()
    }
}

/// One parameter or result of a function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parameter {
    /// How the body refers to it.
    pub storage: Storage,
    /// The type of its elements: `.b8` for a struct.
    pub ty: Type,
    /// In bytes.
    pub size: u64,
    /// In bytes.
    pub align: u64,
}

/// Where a parameter is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// Declared `.param`: an index of [`Module::variables`].
    Variable(usize),
    /// Declared `.reg`: an index of [`Function::registers`].
    Register(usize),
}

/// The code of a function.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Body {
    /// In the order of the text.
    pub instructions: Vec<Instruction>,
    /// For each [`Operand::Label`], the index of the instruction that follows the label. It may
    /// be one past the last.
    pub labels: Vec<usize>,
    /// For each [`Operand::Table`], its labels as indices of `labels`.
    pub tables: Vec<Vec<usize>>,
}

/// One instruction.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Instruction {
    /// The predicate after `@`.
    pub guard: Option<Guard>,
    /// The opcode and its modifiers, such as `ld.global.f32`.
    pub mnemonic: Box<str>,
    /// In the order of the text.
    pub operands: Vec<Operand>,
    /// The line of the PTX.
    pub line: u32,
    /// An index of [`Module::locations`].
    pub location: Option<usize>,
    /// From `.pragma "used_bytes_mask N"`: the compiler widened this load, and the program asked
    /// only for the bytes whose bits are set.
    pub used_bytes: Option<u32>,
}

/// `@p` or `@!p`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Guard {
    /// An index of [`Function::registers`].
    pub register: usize,
    /// Whether the instruction runs where the predicate is false.
    pub negated: bool,
}

/// One operand of an instruction.
#[derive(Debug, Clone, PartialEq)]
pub enum Operand {
    /// An index of [`Function::registers`].
    Register(usize),
    /// `!p`.
    Not(usize),
    /// A register with a sign or a byte selector, as the video instructions take.
    Selected(usize),
    /// A register that the hardware provides, such as `%tid.x`.
    Special(Box<str>),
    /// A constant.
    Literal(Literal),
    /// The address of a variable or function, plus an offset.
    Symbol(Symbol, i64),
    /// `[base + offset]`.
    Address(Base, i64),
    /// `[handle, coordinates]`, as texture and tensor instructions take.
    Indexed(Vec<Operand>),
    /// `{a, b}`.
    Vector(Vec<Operand>),
    /// `(a, b)` in a call.
    List(Vec<Operand>),
    /// `a|b`: two destinations.
    Pair(Box<[Operand; 2]>),
    /// An index of [`Body::labels`].
    Label(usize),
    /// The name of a `.branchtargets` list: an index of [`Body::tables`].
    Table(usize),
    /// The name of a `.callprototype` or `.calltargets`.
    Prototype,
    /// `_`.
    Sink,
}

/// What the offset of an [`Operand::Address`] is added to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Base {
    /// An index of [`Function::registers`].
    Register(usize),
    /// The address of a variable: an index of [`Module::variables`].
    Variable(usize),
    /// Nothing.
    Absolute,
}

/// The value of a constant expression.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Literal {
    /// An integer's 64 bits.
    Integer(u64),
    /// The bits given after `0f`.
    Single(u32),
    /// The bits given after `0d`, or those of a decimal number.
    Double(u64),
}

impl Literal {
    /// The bits that this constant has as a value of type `ty`, or `None` if it cannot be one.
    pub fn as_bits(self, ty: Type) -> Option<u64> {
        match (self, ty) {
            (Self::Integer(_), _) if ty.is_float() => None,
            (Self::Integer(value), Type::Pred) => Some(u64::from(value != 0)),
            (Self::Integer(value), _) => Some(value & (u64::MAX >> (64 - ty.bits().min(64)))),
            // The assembler does not widen it to an `.f64`, but takes its bits as they are.
            (Self::Single(bits), Type::F32 | Type::B32 | Type::F64) => Some(bits.into()),
            (Self::Double(bits), Type::F64 | Type::B64) => Some(bits),
            (Self::Double(bits), Type::F32) => Some((f64::from_bits(bits) as f32).to_bits().into()),
            _ => None,
        }
    }
}
