//! What names mean. Braces open a scope, for labels as well as for registers and variables.

use std::collections::HashMap;

use super::Parser;
use crate::error::{Error, Result};
use crate::{Symbol, Type};

#[derive(Debug, Clone, Copy)]
pub(super) enum Meaning {
    /// `width` consecutive registers: more than one for a vector.
    Register {
        first: usize,
        width: usize,
    },
    Symbol(Symbol),
    Table(usize),
    Prototype,
}

/// `.reg .b32 %r<100>`, whose registers are made when first used.
pub(super) struct Family {
    pub count: u64,
    pub ty: Type,
    pub width: usize,
}

#[derive(Default)]
pub(super) struct Scope<'a> {
    pub names: HashMap<&'a str, Meaning>,
    pub families: HashMap<&'a str, Family>,
    labels: HashMap<&'a str, usize>,
    /// Uses of labels, which may come before the label: name, index of `Body::labels`, line.
    unresolved: Vec<(&'a str, usize, u32)>,
}

impl<'a> Scope<'a> {
    fn family_of(&self, name: &str) -> Option<&Family> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        // The stem may itself end in digits, and a number has at most twenty.
        (stem.max(name.len().saturating_sub(20))..name.len()).find_map(|split| {
            let family = self.families.get(&name[..split])?;
            (name[split..].parse::<u64>().ok()? < family.count).then_some(family)
        })
    }
}

impl<'a> Parser<'a> {
    pub(super) fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the module's scope is never closed")
    }

    pub(super) fn look_up(&mut self, name: &'a str) -> Option<Meaning> {
        for level in (0..self.scopes.len()).rev() {
            if let Some(&meaning) = self.scopes[level].names.get(name) {
                return Some(meaning);
            }
            if let Some(&Family { ty, width, .. }) = self.scopes[level].family_of(name) {
                let meaning = self.new_register(ty, width);
                self.scopes[level].names.insert(name, meaning);
                return Some(meaning);
            }
        }
        None
    }

    pub(super) fn new_register(&mut self, ty: Type, width: usize) -> Meaning {
        let first = self.registers.len();
        self.registers.resize(first + width, ty);
        Meaning::Register { first, width }
    }

    pub(super) fn declare(&mut self, name: &'a str, meaning: Meaning) -> Result<()> {
        if self.scope().names.insert(name, meaning).is_some() && name != "_" {
            return self.fail(format!("`{name:.80}` is declared twice in one scope"));
        }
        Ok(())
    }

    pub(super) fn define_label(&mut self, name: &'a str) -> Result<()> {
        let position = self.body.instructions.len();
        match self.scope().labels.insert(name, position) {
            Some(_) => self.fail(format!("the label `{name:.80}` is defined twice in one scope")),
            None => Ok(()),
        }
    }

    /// Returns an index of `Body::labels`, which is filled in when a scope with that label closes.
    pub(super) fn use_label(&mut self, name: &'a str, line: u32) -> usize {
        let index = self.body.labels.len();
        self.body.labels.push(0);
        self.scope().unresolved.push((name, index, line));
        index
    }

    pub(super) fn close_scope(&mut self) -> Result<()> {
        let closed = self.scopes.pop().expect("a scope was opened");
        for (name, index, line) in closed.unresolved {
            match closed.labels.get(name) {
                Some(&position) => self.body.labels[index] = position,
                None if self.scopes.len() > 1 => self.scope().unresolved.push((name, index, line)),
                None => return Err(Error::new(line, format!("`{name:.80}` is not declared"))),
            }
        }
        Ok(())
    }
}
