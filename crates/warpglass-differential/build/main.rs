//! Writes random functions that compile, end, never panic, and have only results that Rust specifies.

mod expressions;
mod statements;

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use fastrand::Rng;

const INTEGERS: [&str; 12] =
    ["i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize"];
const FLOATS: [&str; 4] = ["f32", "f64", "f16", "bf16"];
/// Of every array.
const LEN: usize = 5;

/// A number's type, or `bool`.
type Type = &'static str;

/// The state of one function that is being written.
struct Writer {
    rng: Rng,
    /// The integer and the float that most of its code uses. Its arrays and its `Pair` are of these.
    integer: Type,
    float: Type,
    types: Vec<Type>,
    /// Each with whether it can be assigned.
    variables: Vec<(String, Type, bool)>,
    /// The labels of the loops that this point is in.
    loops: Vec<String>,
    names: usize,
    /// The name of a function that it can call, if any.
    helper: Option<String>,
}

impl Writer {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// A function's statements and its value. It has `input` and `hash: &mut u64`, and returns a `u64`.
    fn body(&mut self, statements: usize) -> String {
        self.variables.clear();
        let mut text = String::new();
        for ty in self.types.clone() {
            let (name, word) = (self.name("v"), format!("input[{}]", self.rng.usize(..4)));
            let value = match ty {
                "bool" => format!("{word} % 3 == 1"),
                "f32" if self.rng.bool() => format!("f32::from_bits({word} as u32)"),
                "f64" if self.rng.bool() => format!("f64::from_bits({word})"),
                "f16" | "bf16" => format!("{ty}::from_bits({word} as u16)"),
                "f32" | "f64" => format!("{word} as i16 as {ty} / 8.0"),
                "i128" | "u128" => {
                    format!("({word} as i64 as {ty}) << (input[0] % 3 * 32) ^ input[3] as {ty}")
                }
                _ => format!("{word} as {ty}"),
            };
            let _ = writeln!(text, "let mut {name} = {value};");
            self.variables.push((name, ty, true));
        }
        let (integer, float) = (self.integer, self.float);
        let [a, b, c, d] = [integer, integer, integer, float].map(|ty| self.leaf(ty, false));
        let _ = writeln!(
            text,
            "let mut array: [{integer}; {LEN}] = [{a}; {LEN}]; array[1] = {b};\n\
             let mut pair: Pair<{integer}, {float}> = Pair::new({c}, {d});"
        );
        text += &self.statements(statements, 3);
        for (name, ty, _) in self.variables.clone() {
            text += &Self::observed(&name, ty);
        }
        let members = Self::observed("pair.first", integer) + &Self::observed("pair.second", float);
        format!("{text}{members}for element in array {{ mix(hash, element as u128); }}\n*hash\n")
    }
}

fn case(index: usize, rng: Rng) -> String {
    let mut writer = Writer {
        rng,
        integer: INTEGERS[index % INTEGERS.len()],
        float: FLOATS[index / 3 % 2],
        types: Vec::new(),
        variables: Vec::new(),
        loops: Vec::new(),
        names: 0,
        helper: None,
    };
    let (integer, float) = (writer.integer, writer.float);
    let others = [writer.pick(&INTEGERS), writer.pick(&FLOATS), "bool", "u32"];
    writer.types = [[integer, integer, float, float], others].concat();
    let table: Vec<_> = (0..LEN).map(|_| writer.literal(integer, false)).collect();
    let helper = writer.body(3);
    writer.helper = Some("helper".into());
    format!(
        "pub mod case{index} {{\nuse super::*;\nconst TABLE: [{integer}; {LEN}] = [{}];\n\
         #[device] fn helper(input: &[u64], hash: &mut u64) -> u64 {{\n{helper}}}\n\
         pub struct It;\n\
         #[device] impl Case for It {{ fn run(input: [u64; 4]) -> u64 {{\nlet hash = &mut 0;\n{}}} }}\n}}\n",
        table.join(", "),
        writer.body(12),
    )
}

fn setting(name: &str, default: u64) -> u64 {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).map_or(default, |text| text.parse().expect("the setting should be a number"))
}

fn main() {
    let mut rng = Rng::with_seed(setting("WARPGLASS_RANDOM_SEED", 1));
    let mut text = "use super::*;\nuse warpglass::{bf16, f16};\n".to_owned();
    let mut visits = String::new();
    for index in 0..setting("WARPGLASS_RANDOM_FUNCTIONS", 4) as usize {
        let case = case(index, rng.fork());
        text += &case;
        let _ = writeln!(visits, "visitor.visit::<case{index}::It>({case:?});");
    }
    let _ = write!(
        text,
        "/// Visits each function.\npub fn visit_all(visitor: &mut impl Visitor) {{\n{visits}}}\n"
    );
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    fs::write(folder.join("functions.rs"), text).expect("the folder should be writable");
}
