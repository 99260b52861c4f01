//! Literals and constant expressions, which follow C with 64-bit integers.

use super::Parser;
use crate::Literal;
use crate::error::Result;
use crate::lex::Token;

#[derive(Clone, Copy)]
struct Value {
    literal: Literal,
    unsigned: bool,
}

impl Value {
    fn signed(value: impl Into<i64>) -> Self {
        Self { literal: Literal::Integer(value.into() as u64), unsigned: false }
    }

    fn real(value: f64) -> Self {
        Self { literal: Literal::Double(value.to_bits()), unsigned: false }
    }
}

fn number(text: &str) -> Option<Value> {
    let plain = |literal| Some(Value { literal, unsigned: false });
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'f' | b'F', ..] if text.len() == 10 => {
            return plain(Literal::Single(u32::from_str_radix(&text[2..], 16).ok()?));
        }
        [b'0', b'd' | b'D', ..] if text.len() == 18 => {
            return plain(Literal::Double(u64::from_str_radix(&text[2..], 16).ok()?));
        }
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        _ if text.contains(['.', 'e', 'E']) => return Some(Value::real(text.parse().ok()?)),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    let value = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()?;
    Some(Value {
        literal: Literal::Integer(value),
        unsigned: digits.ends_with('U') || (value as i64) < 0,
    })
}

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | ">" | "<=" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

fn compare<T: PartialOrd>(operator: &str, a: T, b: T) -> Option<Value> {
    Some(Value::signed(match operator {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        ">" => a > b,
        "<=" => a <= b,
        ">=" => a >= b,
        _ => return None,
    }))
}

fn apply(operator: &str, left: Value, right: Value) -> Option<Value> {
    match (left.literal, right.literal) {
        (Literal::Integer(a), Literal::Integer(b)) => {
            let shift = matches!(operator, "<<" | ">>");
            let unsigned = left.unsigned || (right.unsigned && !shift) || operator == "%";
            let widen =
                |value: u64| if unsigned { i128::from(value) } else { i128::from(value as i64) };
            let (a, b) = (widen(a), widen(b));
            let value = match operator {
                "||" => return Some(Value::signed(a != 0 || b != 0)),
                "&&" => return Some(Value::signed(a != 0 && b != 0)),
                "|" => a | b,
                "^" => a ^ b,
                "&" => a & b,
                "<<" => a << (b & 63),
                ">>" => a >> (b & 63),
                "+" => a + b,
                "-" => a - b,
                "*" => a.wrapping_mul(b),
                "/" => a.checked_div(b)?,
                "%" => a.checked_rem(b)?,
                _ => return compare(operator, a, b),
            };
            Some(Value { literal: Literal::Integer(value as u64), unsigned })
        }
        (Literal::Double(a), Literal::Double(b)) => {
            let (a, b) = (f64::from_bits(a), f64::from_bits(b));
            Some(Value::real(match operator {
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                "/" => a / b,
                _ => return compare(operator, a, b),
            }))
        }
        _ => None,
    }
}

impl Parser<'_> {
    pub(super) fn constant(&mut self) -> Result<Literal> {
        Ok(self.conditional()?.literal)
    }

    pub(super) fn integer(&mut self) -> Result<u64> {
        match self.constant()? {
            Literal::Integer(value) => Ok(value),
            _ => self.fail("expected an integer, but found a floating-point number"),
        }
    }

    /// One integer token that fits 32 bits.
    pub(super) fn small_number(&mut self) -> Result<u32> {
        if let Token::Number(text) = self.token
            && let Some(Value { literal: Literal::Integer(value), .. }) = number(text)
            && let Ok(value) = u32::try_from(value)
        {
            self.advance()?;
            return Ok(value);
        }
        self.expected("a whole number below 2^32")
    }

    /// The `+ 8` or `- 8` after a name, or 0.
    pub(super) fn offset(&mut self) -> Result<i64> {
        match self.token {
            Token::Punct("+" | "-") => Ok(self.integer()? as i64),
            _ => Ok(0),
        }
    }

    fn conditional(&mut self) -> Result<Value> {
        let condition = self.binary(1)?;
        if !self.eat("?")? {
            return Ok(condition);
        }
        let yes = self.nested(Self::conditional)?;
        self.expect(":")?;
        let no = self.nested(Self::conditional)?;
        Ok(if condition.literal == Literal::Integer(0) { no } else { yes })
    }

    fn binary(&mut self, weakest: u8) -> Result<Value> {
        let mut left = self.unary()?;
        while let Token::Punct(operator) = self.token
            && let Some(strength) = precedence(operator).filter(|&strength| strength >= weakest)
        {
            self.advance()?;
            let right = self.nested(|parser| parser.binary(strength + 1))?;
            left = match apply(operator, left, right) {
                Some(value) => value,
                None => return self.fail(format!("`{operator}` has no value for these constants")),
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value> {
        let value = match self.token {
            Token::Number(text) => number(text),
            Token::Name("WARP_SZ") => Some(Value::signed(32)),
            Token::Punct("(") => return self.parenthesised(),
            Token::Punct(operator @ ("+" | "-" | "!" | "~")) => return self.prefixed(operator),
            _ => None,
        };
        let Some(value) = value else { return self.expected("a number of at most 64 bits") };
        self.advance()?;
        Ok(value)
    }

    fn parenthesised(&mut self) -> Result<Value> {
        self.advance()?;
        if let Token::Dotted(cast @ ("s64" | "u64")) = self.token {
            self.advance()?;
            self.expect(")")?;
            return Ok(Value { unsigned: cast == "u64", ..self.nested(Self::unary)? });
        }
        let value = self.nested(Self::conditional)?;
        self.expect(")")?;
        Ok(value)
    }

    fn prefixed(&mut self, operator: &str) -> Result<Value> {
        self.advance()?;
        let value = self.nested(Self::unary)?;
        let literal = match (operator, value.literal) {
            ("+", literal) => literal,
            ("-", Literal::Integer(bits)) => Literal::Integer(bits.wrapping_neg()),
            ("-", Literal::Single(bits)) => Literal::Single(bits ^ 1 << 31),
            ("-", Literal::Double(bits)) => Literal::Double(bits ^ 1 << 63),
            ("!", Literal::Integer(bits)) => return Ok(Value::signed(bits == 0)),
            ("~", Literal::Integer(bits)) => Literal::Integer(!bits),
            _ => return self.fail(format!("`{operator}` needs an integer")),
        };
        Ok(Value { literal, unsigned: value.unsigned || operator == "~" })
    }
}
