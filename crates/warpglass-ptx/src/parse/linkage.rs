//! Names that several linked modules share, and which of their definitions counts.

use super::Parser;
use super::scope::{Meaning, Scope};
use crate::Symbol;
use crate::error::Result;
use crate::lex::Token;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Linkage {
    #[default]
    Private,
    External,
    Visible,
    /// Gives way to any other definition.
    Weak,
}

impl<'a> Parser<'a> {
    /// Reads what comes before a declaration at module scope.
    pub(super) fn linkage(&mut self) -> Result<()> {
        self.linkage = Linkage::Private;
        loop {
            self.linkage = match self.token {
                Token::Dotted("extern") => Linkage::External,
                Token::Dotted("visible" | "weak" | "common") if self.is_external() => self.linkage,
                Token::Dotted("visible") => Linkage::Visible,
                Token::Dotted("weak" | "common") => Linkage::Weak,
                _ => return Ok(()),
            };
            self.advance()?;
        }
    }

    pub(super) fn is_external(&self) -> bool {
        self.linkage == Linkage::External
    }

    /// Starts the next of several linked modules.
    pub(super) fn next_module(&mut self) -> Result<()> {
        let (version, target) = (self.module.version, self.module.target);
        let address_bits = self.module.address_bits;
        self.advance()?;
        self.header()?;
        let module = &mut self.module;
        module.is_linked = true;
        module.version = module.version.max(version);
        module.target = std::cmp::max_by_key(module.target, target, |it| (it.sm, it.suffix));
        module.address_bits = module.address_bits.min(address_bits);
        self.scopes[0] = Scope::default();
        self.defined_here.clear();
        self.first_file = self.files_used;
        Ok(())
    }

    /// Reads the number of a source file, which counts on from those of the earlier modules.
    pub(super) fn file_number(&mut self) -> Result<u32> {
        let number = self.small_number()?.saturating_add(self.first_file);
        self.files_used = self.files_used.max(number.saturating_add(1));
        Ok(number)
    }

    /// Lets a name that is being declared with linkage mean what it does in the earlier modules.
    /// If it means nothing there, it is to mean `new` in the later ones.
    pub(super) fn share(&mut self, name: &'a str, new: Symbol) {
        if self.linkage != Linkage::Private && !self.scopes[0].names.contains_key(name) {
            let symbol = *self.shared.entry(name).or_insert(new);
            if symbol != new {
                self.scopes[0].names.insert(name, Meaning::Symbol(symbol));
            }
        }
    }

    /// Notes a definition, and says whether it takes the place of any that came before.
    pub(super) fn define(&mut self, name: &str, symbol: Symbol, is_first: bool) -> Result<bool> {
        let is_weak = self.linkage == Linkage::Weak;
        let wins = is_first || (!is_weak && self.weak.remove(&symbol));
        if !self.defined_here.insert(symbol) || !(wins || is_weak) {
            return self.fail(format!("`{name:.80}` is defined twice"));
        }
        if is_first && is_weak {
            self.weak.insert(symbol);
        }
        Ok(wins)
    }
}
