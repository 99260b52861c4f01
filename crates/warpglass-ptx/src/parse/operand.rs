//! The operands of an instruction.

use super::Parser;
use super::scope::Meaning;
use crate::error::Result;
use crate::lex::Token;
use crate::{Base, Operand, Symbol, Type};

/// The registers that hardware provides, without their `%` and any number at the end.
const SPECIAL: &str = "tid ntid ctaid nctaid laneid warpid nwarpid smid nsmid gridid clock clock_hi \
    lanemask_eq lanemask_le lanemask_lt lanemask_ge lanemask_gt pm pm0_ pm1_ pm2_ pm3_ pm4_ pm5_ pm6_ pm7_ \
    envreg globaltimer globaltimer_lo globaltimer_hi total_smem_size aggr_smem_size dynamic_smem_size \
    reserved_smem_offset_ reserved_smem_offset_begin reserved_smem_offset_end reserved_smem_offset_cap \
    is_explicit_cluster clusterid nclusterid cluster_ctaid cluster_nctaid cluster_ctarank cluster_nctarank \
    current_graph_exec";

fn is_special(name: &str) -> bool {
    let stem =
        name.strip_prefix('%').map(|name| name.trim_end_matches(|c: char| c.is_ascii_digit()));
    stem.is_some_and(|stem| SPECIAL.split(' ').any(|special| special == stem))
}

impl<'a> Parser<'a> {
    /// Parentheses make a list in a call, and part of a constant anywhere else.
    pub(super) fn operand(&mut self, in_call: bool) -> Result<Operand> {
        if in_call && self.eat("(")? {
            return Ok(Operand::List(self.until(")", Self::value)?));
        }
        if self.eat("[")? {
            return self.address();
        }
        let first = self.vector_or_value()?;
        if self.eat("|")? { Ok(Operand::Pair(Box::new([first, self.value()?]))) } else { Ok(first) }
    }

    pub(super) fn predicate(&mut self) -> Result<usize> {
        if let Token::Name(name) = self.token
            && let Some(Meaning::Register { first, width: 1 }) = self.look_up(name)
            && self.registers[first] == Type::Pred
        {
            self.advance()?;
            return Ok(first);
        }
        self.expected("a declared `.pred` register")
    }

    fn vector_or_value(&mut self) -> Result<Operand> {
        if self.eat("{")? {
            Ok(Operand::Vector(self.until("}", Self::value)?))
        } else {
            self.value()
        }
    }

    fn value(&mut self) -> Result<Operand> {
        match self.token {
            Token::Name(name) if name != "WARP_SZ" => self.named(name),
            Token::Punct(sign @ ("!" | "-")) if matches!(self.peek()?, Token::Name(name) if name != "WARP_SZ") =>
            {
                self.advance()?;
                if sign == "!" {
                    return Ok(Operand::Not(self.predicate()?));
                }
                match self.value()? {
                    Operand::Register(register) | Operand::Selected(register) => {
                        Ok(Operand::Selected(register))
                    }
                    _ => self.fail("`-` can stand only before a number or a register"),
                }
            }
            Token::Number(_) | Token::Name(_) | Token::Punct("(" | "+" | "-" | "!" | "~") => {
                Ok(Operand::Literal(self.constant()?))
            }
            _ => self.expected("an operand"),
        }
    }

    fn named(&mut self, name: &'a str) -> Result<Operand> {
        let line = self.line;
        self.advance()?;
        if name == "_" {
            return Ok(Operand::Sink);
        }
        Ok(match self.look_up(name) {
            Some(Meaning::Register { first, width }) => self.register(first, width)?,
            Some(Meaning::Symbol(symbol)) => Operand::Symbol(symbol, self.symbol_offset(symbol)?),
            Some(Meaning::Table(table)) => Operand::Table(table),
            Some(Meaning::Prototype) => Operand::Prototype,
            None if is_special(name) => match self.token {
                Token::Dotted(axis) => {
                    self.advance()?;
                    Operand::Special(format!("{name}.{axis}").into())
                }
                _ => Operand::Special(name.into()),
            },
            None => Operand::Label(self.use_label(name, line)),
        })
    }

    fn register(&mut self, first: usize, width: usize) -> Result<Operand> {
        let Token::Dotted(selector) = self.token else {
            let whole = (first..first + width).map(Operand::Register);
            return Ok(if width == 1 {
                Operand::Register(first)
            } else {
                Operand::Vector(whole.collect())
            });
        };
        let element = ["xyzw", "rgba"].iter().find_map(|names| names.find(selector));
        let operand = match element {
            _ if width == 1 => Operand::Selected(first),
            Some(element) if selector.len() == 1 && element < width => {
                Operand::Register(first + element)
            }
            _ => return self.expected("an element of the vector, such as `.x`"),
        };
        self.advance()?;
        Ok(operand)
    }

    /// `table[3]` counts in elements and `table + 12` in bytes.
    fn symbol_offset(&mut self, symbol: Symbol) -> Result<i64> {
        if let Symbol::Variable(variable) = symbol
            && self.eat("[")?
        {
            let index = self.integer()?;
            self.expect("]")?;
            return Ok(index.wrapping_mul(self.module.variables[variable].ty.bytes().into()) as i64);
        }
        self.offset()
    }

    fn address(&mut self) -> Result<Operand> {
        let (base, offset) = match self.token {
            Token::Name(name) => match self.named(name)? {
                Operand::Register(register) => (Base::Register(register), self.offset()?),
                Operand::Symbol(Symbol::Variable(variable), offset) => {
                    (Base::Variable(variable), offset)
                }
                _ => {
                    return self
                        .fail(format!("`{name:.80}` is not a declared register or variable"));
                }
            },
            _ => (Base::Absolute, self.integer()? as i64),
        };
        let address = Operand::Address(base, offset);
        if self.eat(",")? {
            let rest = self.until("]", Self::vector_or_value)?;
            return Ok(Operand::Indexed([address].into_iter().chain(rest).collect()));
        }
        self.expect("]")?;
        Ok(address)
    }
}
