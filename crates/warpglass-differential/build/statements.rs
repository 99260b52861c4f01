//! Random statements.

use super::{FLOATS, LEN, Type, Writer};

impl Writer {
    /// Mixes a value into the hash.
    pub fn observed(value: &str, ty: Type) -> String {
        let word = match ty {
            _ if FLOATS.contains(&ty) => format!("settled::<{ty}>({value}).to_bits()"),
            _ => value.into(),
        };
        format!("{{ let word = {word} as u128; mix(hash, word); }}\n")
    }

    pub fn statements(&mut self, count: usize, depth: u32) -> String {
        (0..count).map(|_| self.statement(depth) + "\n").collect()
    }

    /// A block in which these variables are in scope.
    fn block(&mut self, bound: &[(&str, Type)], depth: u32) -> String {
        let outer = self.variables.len();
        self.variables.extend(bound.iter().map(|&(name, ty)| (name.into(), ty, false)));
        let seen: String = bound.iter().map(|(name, ty)| Self::observed(name, ty)).collect();
        let count = self.rng.usize(1..=2);
        let text = self.statements(count, depth);
        self.variables.truncate(outer);
        format!("{{\n{seen}{text}}}")
    }

    fn statement(&mut self, depth: u32) -> String {
        let (ty, integer) = (self.any_type(), self.integer);
        match self.rng.u8(..if depth > 0 { 18 } else { 12 }) {
            0..=2 => self.assignment(3),
            3..=5 => Self::observed(&self.anchored(ty, 3), ty),
            6 | 7 => {
                let (name, value, is_mut) = (self.name("v"), self.expr(ty, 3), self.rng.bool());
                self.variables.push((name.clone(), ty, is_mut));
                format!("let {}{name}: {ty} = {value};", if is_mut { "mut " } else { "" })
            }
            8 => self.of_arrays(),
            9 | 10 if !self.loops.is_empty() => {
                let label = self.pick(&self.loops.clone());
                format!(
                    "if {} {{ {} {label}; }}",
                    self.expr("bool", 2),
                    self.word("break continue")
                )
            }
            9 => format!("if {} % 16 == 3 {{ return *hash; }}", self.anchored(integer, 1)),
            10 | 11 => match [(); 2].map(|()| self.variable(ty, true)) {
                [Some(a), Some(b)] => format!("({a}, {b}) = ({b}, {});", self.expr(ty, 2)),
                _ => String::new(),
            },
            12 | 13 => {
                let (first, then) = (self.expr("bool", 2), self.block(&[], depth - 1));
                let (name, [a, b]) = (self.name("v"), [(); 2].map(|()| self.anchored(integer, 1)));
                let more = if self.rng.bool() { format!(" && {name} > 5") } else { String::new() };
                let (second, last) =
                    (self.block(&[(&name, integer)], depth - 1), self.block(&[], 0));
                format!(
                    "if {first} {then} else if let Some({name}) = {a}.checked_add({b}){more} {second} else {last}"
                )
            }
            _ => self.looping(depth - 1),
        }
    }

    fn of_arrays(&mut self) -> String {
        let ([a, b], value) = ([(); 2].map(|()| self.index(LEN, 1)), self.expr(self.integer, 2));
        let change = match self.rng.u8(..7) {
            0 => "array.swap(a, b);",
            1 => "array[a.min(b)..=a.max(b)].fill(value);",
            2 => {
                "let (low, high) = array.split_at_mut(a); if let [.., last] = low { std::mem::swap(last, &mut high[0]); }"
            }
            3 => {
                "for (to, from) in array.iter_mut().skip(a).zip(TABLE.iter().rev()) { *to ^= from; }"
            }
            4 => "let [first, .., last] = &mut array; *first += *last; pair += value;",
            5 => {
                "let all: &[_] = &TABLE; for i in (a..5).step_by(b + 1) { let j = 4 - i; array[j] -= all[i] * all[j]; }"
            }
            _ => "array = [array[4], array[0], value, array[a], array[b]];",
        };
        format!(
            "{{ let (a, b, value): (usize, usize, {}) = ({a}, {b}, {value}); {change} }}",
            self.integer
        )
    }

    fn looping(&mut self, depth: u32) -> String {
        let (label, name, ty) = (self.name("'l"), self.name("v"), self.integer);
        let (start, count, step) = (self.anchored(ty, 1), self.index(5, 1), self.index(3, 0));
        // Near the type's limits too, where a step could overflow.
        let range = format!("start{}start.saturating_add(count as {ty})", self.word(".. ..="));
        let header = match self.rng.u8(..9) {
            0 | 1 => format!("for {name} in {range}"),
            2 => format!("for {name} in ({range}).rev()"),
            3 => format!("for {name} in ({range}).step_by(step)"),
            4 => format!("for {name} in ({range}).rev().step_by(step).take(3)"),
            5 => format!("for (_, {name}) in array.into_iter().enumerate().skip(count).rev()"),
            6 => format!("for &{name} in TABLE[count..].iter().step_by(step)"),
            7 => format!("while let Some({name}) = {{ count += 1; TABLE.get(count).copied() }}"),
            _ => format!("while {{ count += 1; count < 5 }} && let {name} = count as {ty}"),
        };
        self.loops.push(label.clone());
        let body = self.block(&[(&name, ty)], depth);
        self.loops.pop();
        format!(
            "{{ let (start, mut count, step) = ({start}, {count} + 0usize, {step} + 1usize);\n{label}: {header} {body} }}"
        )
    }
}
